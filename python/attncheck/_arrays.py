"""Brings other libraries' tensors and types to what the extension takes."""

import sys
from typing import Any

import numpy as np

from attncheck._core import InputError

TYPE_NAMES = {
    "float16": "fp16",
    "half": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
}
DLPACK_CPU = 1


def type_name(dtype: Any) -> str:
    """From "bf16", torch.bfloat16, numpy.float16 and their like."""
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    return TYPE_NAMES.get(name, name)


def is_numpy_bf16(tensor: Any) -> bool:
    """That of ml_dtypes, which NumPy cannot export."""
    return isinstance(tensor, np.ndarray) and tensor.dtype.name == "bfloat16"


def type_of_bits(name: str, tensor: Any) -> str | None:
    """The type of a tensor that on_host() gives as integers, since DLPack may not carry it."""
    if is_numpy_bf16(tensor):
        return "bf16"
    dtype = str(getattr(tensor, "dtype", "")).rpartition(".")[2]
    if not dtype.startswith("float8"):
        return None
    if dtype not in TYPE_NAMES and not dtype.endswith("fnuz"):  # the extension explains those
        raise InputError(f"tensor '{name}' has the unsupported type {dtype}")
    return type_name(dtype)


def _from_torch(tensor: Any) -> Any:
    """PyTorch exports only plain tensors as they seem. An expanded one is not copied in full."""
    tensor = tensor.detach().to_dense()
    once = tensor[tuple(slice(1 if stride == 0 else None) for stride in tensor.stride())]
    return once.cpu().resolve_neg().expand(tensor.shape)


def on_host(name: str, tensor: Any) -> Any:
    """Something that exports the same values by DLPack from the CPU's memory."""
    if isinstance(tensor, list | tuple | int | float | np.generic):
        tensor = np.asarray(tensor)
    if type_of_bits(name, tensor):
        if hasattr(tensor, "resolve_neg"):
            return _from_torch(tensor.view(sys.modules["torch"].uint8))
        tensor = np.asarray(tensor)
        return tensor.view(f"u{tensor.itemsize}")
    if isinstance(tensor, np.ndarray):
        if tensor.dtype.kind not in "fiub":
            raise InputError(f"tensor '{name}' has the unsupported type {tensor.dtype}")
        return tensor.astype(tensor.dtype.newbyteorder("="), copy=False)
    if hasattr(tensor, "resolve_neg"):
        return _from_torch(tensor)
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(
            f"'{name}' must be a tensor that speaks DLPack, not {type(tensor).__name__}"
        )
    if tensor.__dlpack_device__()[0] == DLPACK_CPU:
        return tensor
    return tensor.__dlpack__(max_version=(1, 0), dl_device=(DLPACK_CPU, 0), copy=True)
