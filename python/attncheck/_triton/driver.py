"""A Triton driver for the emulator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.backends.nvidia.driver import CudaDriver, ty_to_cpp

from attncheck import _core
from attncheck._triton import gpu
from attncheck._triton.launcher import WARP_SIZE, Function, Launcher

MOST_THREADS = 1024
REGISTERS = 65536


class Utilities:
    def get_device_properties(self, device: int) -> dict[str, int]:
        architecture = gpu.current().architecture
        return {
            "max_shared_mem": architecture.most_shared_bytes,
            "max_num_regs": REGISTERS,
            "multiprocessor_count": architecture.multiprocessors,
            "warpSize": WARP_SIZE,
        }

    def load_binary(self, name: str, ptx: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """Gives the module, the function, its registers and spills, and its most threads."""
        module = _core.PtxModule(ptx.decode(), gpu.current().device)
        # Only ptxas knows the registers. Launchers divide by them, so claim what all can have.
        return (
            module,
            Function(gpu.current(), module, name, b".cas.b32" in ptx),
            REGISTERS // MOST_THREADS,
            0,
            MOST_THREADS,
        )

    def unload_module(self, module: _core.PtxModule) -> None:
        """A module lives as long as its device."""


class Driver(DriverBase):  # type: ignore[misc]
    launcher_cls = Launcher
    utils = Utilities()

    @classmethod
    def is_active(cls) -> bool:
        return gpu.is_in_use()

    def get_current_device(self) -> int:
        """Triton keeps loaded kernels by this number, so no other GPU, real or not, may have it."""
        return int(gpu.current().architecture.name.removeprefix("sm_"), 16)

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", gpu.current().architecture.capability, WARP_SIZE)

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        return torch.cuda

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_benchmarker(self) -> Callable[..., Any]:
        return self.get_empty_cache_for_benchmark

    def get_empty_cache_for_benchmark(self, *_: Any, **__: Any) -> NoReturn:
        raise _core.Unmodelled("the emulator does not measure time, so it runs no benchmark")


@contextmanager
def installed() -> Iterator[None]:
    driver = Driver()
    with (
        patch.multiple(triton.runtime.driver, _active=driver, _default=driver),
        # Some libraries ask each of Triton's own drivers, and turn Triton off if none is active.
        patch.object(CudaDriver, "is_active", staticmethod(lambda: True)),
    ):
        yield
