"""Keeps "cuda" tensors in the CPU's memory, and has them say that they are on the GPU."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import torch
import torch.utils._device as default_device
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from attncheck import _launches
from attncheck._triton import gpu

# What a tensor on the GPU says of itself.
ANSWERS: dict[Any, Callable[[Tensor], Any]] = {
    Tensor.device.__get__: lambda _: torch.device("cuda", 0),
    Tensor.is_cuda.__get__: lambda _: True,
    Tensor.is_cpu.__get__: lambda _: False,
    Tensor.get_device: lambda _: 0,
    Tensor.data_ptr: lambda tensor: gpu.current().memory.address_of(tensor),
}
UNINITIALISED = {
    torch.empty,
    torch.empty_like,
    torch.empty_permuted,
    torch.empty_strided,
    Tensor.new_empty,
    Tensor.new_empty_strided,
}
# These read the name of a device, and make no tensor.
PARSERS = {torch.device, torch._C._nn._parse_to}

# By storage, so that views and parameters are where their tensors are.
_on_gpu: WeakSet[Any] = WeakSet()


def _storage(tensor: Tensor) -> Any:
    """None unless it has one in the CPU's memory."""
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if tensor.is_cpu and torch._C._has_storage(tensor) else None


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)


def _storages_in(value: Any) -> set[Any]:
    return {_storage(tensor) for tensor in _tensors_in(value)} - {None}


def is_on_gpu(tensor: Tensor) -> bool:
    return _storage(tensor) in _on_gpu


def put_on_gpu(tensors: Any) -> None:
    """Without a copy. Takes a tensor, or nested lists of anything."""
    _on_gpu.update(_storages_in(tensors))


def _names_gpu(device: Any) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _redirect(func: Any, args: list[Any], kwargs: dict[str, Any]) -> bool | None:
    """Puts the CPU in place of the GPU. If a call names a device, says whether that was the GPU."""
    if func is Tensor.cpu:
        return False
    if func in (Tensor.to, Tensor.type_as) and len(args) > 1:
        if isinstance(args[1], Tensor):
            return is_on_gpu(args[1])
        if isinstance(args[1], str | int | torch.device):
            wanted = _names_gpu(args[1])
            args[1] = "cpu" if wanted else args[1]
            return wanted
    device = kwargs.get("device")
    if device is None and func in default_device._device_constructors():
        device = default_device.CURRENT_DEVICE
    if device is None:
        return None
    if _names_gpu(device):
        kwargs["device"] = "cpu"
    return _names_gpu(device)


def _poison(tensor: Tensor) -> None:
    if (storage := _storage(tensor)) is not None:
        # A bool may hold only 0 or 1.
        storage.fill_(_launches.poison() & (1 if tensor.dtype == torch.bool else 0xFF))


def _run(func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """A result is on the device that the call names, or else on the GPU if any operand is."""
    to_gpu = _redirect(func, args, kwargs)
    result = func(*args, **kwargs)
    operands = _storages_in([args, list(kwargs.values())])
    if to_gpu is None:
        to_gpu = not _on_gpu.isdisjoint(operands)
    elif isinstance(result, Tensor) and (storage := _storage(result)) is not None:
        is_shared = storage in operands or not storage.resizable()  # with a tensor, or with NumPy
        if is_shared and to_gpu != is_on_gpu(result) and "out" not in kwargs:
            result = result.clone()  # a move makes a copy
    if to_gpu:
        _on_gpu.update(_storages_in(result) - operands)
    if func in UNINITIALISED:
        _poison(result)
    return result


class CudaOnTheCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in PARSERS:
            return func(*args, **kwargs)
        if func in ANSWERS and is_on_gpu(args[0]):
            return ANSWERS[func](args[0])
        # Pinning needs a real driver.
        kwargs.pop("pin_memory", None)
        if func is Tensor.pin_memory:
            return args[0].clone()
        if func is Tensor.cuda:
            return _run(Tensor.to, [args[0]], kwargs | {"device": "cuda"})
        return _run(func, list(args), kwargs)


def cuda_on_the_cpu() -> AbstractContextManager[Any]:
    """A second mode would take the first one's requests for the CPU at their word."""
    is_on = any(isinstance(mode, CudaOnTheCpu) for mode in _get_current_function_mode_stack())
    return nullcontext() if is_on else CudaOnTheCpu()


@contextmanager
def installed() -> Iterator[None]:
    """Extends the mode to backward passes. It is off while it handles the call that starts one."""
    real_engine = torch.autograd._engine_run_backward
    real_apply = BackwardCFunction.apply

    def engine(*args: Any, **kwargs: Any) -> Any:
        with cuda_on_the_cpu():
            return real_engine(*args, **kwargs)

    def apply(context: Any, *gradients: Any) -> Any:
        put_on_gpu(gradients)  # PyTorch's own derivatives made them, unseen by the mode
        return real_apply(context, *gradients)

    with (
        patch.object(torch.autograd, "_engine_run_backward", engine),
        patch.object(BackwardCFunction, "apply", apply),
    ):
        yield
