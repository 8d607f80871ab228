"""Brings other libraries' tensors and types to what the extension takes."""

from typing import Any

import numpy as np

from attncheck._core import InputError

TYPE_NAMES = {"float16": "fp16", "half": "fp16", "bfloat16": "bf16", "float32": "fp32"}
DLPACK_CPU = 1


def type_name(dtype: Any) -> str:
    """From "bf16", torch.bfloat16, numpy.float16 and their like."""
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    return TYPE_NAMES.get(name, name)


def is_numpy_bf16(tensor: Any) -> bool:
    """That of ml_dtypes, which NumPy cannot export."""
    return isinstance(tensor, np.ndarray) and tensor.dtype.name == "bfloat16"


def on_host(name: str, tensor: Any) -> Any:
    """Something that exports the same values by DLPack from the CPU's memory."""
    if isinstance(tensor, list | tuple):
        tensor = np.asarray(tensor)
    if is_numpy_bf16(tensor):
        return tensor.view(np.uint16)
    if isinstance(tensor, np.ndarray):
        if tensor.dtype.kind not in "fiub":
            raise InputError(f"tensor '{name}' has the unsupported type {tensor.dtype}")
        return tensor.astype(tensor.dtype.newbyteorder("="), copy=False)
    if hasattr(tensor, "resolve_neg"):  # PyTorch, which exports only plain tensors as they seem
        return tensor.detach().cpu().to_dense().resolve_neg()
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(
            f"'{name}' must be a tensor that speaks DLPack, not {type(tensor).__name__}"
        )
    if tensor.__dlpack_device__()[0] == DLPACK_CPU:
        return tensor
    return tensor.__dlpack__(max_version=(1, 0), dl_device=(DLPACK_CPU, 0), copy=True)
