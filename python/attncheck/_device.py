"""Where a function is called: on one of PyTorch's devices, or on the emulated GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from attncheck import _triton
from attncheck._core import InputError
from attncheck._triton import gpu

# With more cases than `smoke` has, some kernel is likely to be new even if the first ones were not.
MANY_CASES = 500


class Device:
    """One of PyTorch's own."""

    def __init__(self, name: str) -> None:
        self.storage = torch.device(name)  # where the tensors' bytes are

    def describe(self) -> tuple[str, str]:
        if self.storage.type == "cuda" and torch.cuda.is_available():
            return "cuda", torch.cuda.get_device_name(self.storage)
        return "cpu", "the CPU" if self.storage.type == "cpu" else str(self.storage)

    def is_lost(self) -> bool:
        """After a kernel's fault, every CUDA call of the process fails."""
        try:
            if self.storage.type == "cuda":
                torch.cuda.synchronize(self.storage)
        except RuntimeError:
            return True
        return False

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    @contextmanager
    def holding(self, tensors: list[torch.Tensor]) -> Iterator[None]:
        """The function is called inside this."""
        yield

    def compile_ahead(self, call_each: Callable[[], None], cases: int) -> None:
        pass


class Emulator(Device):
    def __init__(self, arch: str) -> None:
        super().__init__("cpu")
        self._architecture = _triton.architecture_named(arch)
        self._triton_version = _triton.check_triton()
        from attncheck._triton import compiling

        self._compiled_before = len(compiling.compiled)

    def describe(self) -> tuple[str, str]:
        return "emulator", self._architecture.description

    def versions(self) -> dict[str, str]:
        return super().versions() | {"triton": self._triton_version}

    @contextmanager
    def holding(self, tensors: list[torch.Tensor]) -> Iterator[None]:
        from attncheck._triton.tensors import put_on_gpu

        with _triton.emulating(self._architecture.name):
            put_on_gpu(tensors)
            yield

    def compile_ahead(self, call_each: Callable[[], None], cases: int) -> None:
        """Calls the function on every case with its launches left out, to learn its kernels."""
        from attncheck._triton import compiling

        is_cold = len(compiling.compiled) > self._compiled_before
        if cases > (1 if is_cold else MANY_CASES):
            with _triton.emulating(self._architecture.name), compiling.ahead():
                call_each()


def choose_device(name: Any, arch: str | None) -> Device:
    """Inside emulate(), the GPU is the emulated one."""
    is_gpu = name is None or str(name).startswith("cuda")
    if name == "emulator" or (name is None and arch) or (is_gpu and gpu.is_in_use()):
        current = gpu.current().architecture.name if gpu.is_in_use() else None
        return Emulator(arch or current or _triton.DEFAULT_ARCHITECTURE)
    if arch:
        raise InputError(f'arch is for device="emulator", not {name!r}')
    return Device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
