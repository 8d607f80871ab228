"""Runs Triton code that was written for a GPU on the emulator.

Only this file may be imported where PyTorch or Triton is missing.
"""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from attncheck import _core

ARCHITECTURES = {architecture.name: architecture for architecture in _core.architectures()}
DEFAULT_ARCHITECTURE = next(iter(ARCHITECTURES))
# The driver's interface is Triton's own business, and changes from one release to the next.
TESTED_RELEASES = [(3, 6), (3, 8), (3, 9)]


def architecture_named(name: str) -> _core.Architecture:
    if name not in ARCHITECTURES:
        raise _core.InputError(f"arch must be one of {', '.join(ARCHITECTURES)}, not {name!r}")
    return ARCHITECTURES[name]


def check_triton() -> str:
    """Returns its version."""
    try:
        import torch  # noqa: F401
        import triton
    except ModuleNotFoundError as error:
        raise ImportError("emulate() needs PyTorch and Triton: pip install torch triton") from error

    version = str(triton.__version__)
    release = tuple(int(number) for number in version.split(".")[:2])
    tested = ", ".join(f"{major}.{minor}" for major, minor in TESTED_RELEASES)
    message = f"attncheck's emulator is tested with Triton {tested}, and this is {version}"
    if release < TESTED_RELEASES[0]:
        raise ImportError(f"{message}, which is too old")
    if release not in TESTED_RELEASES:
        warnings.warn(f"{message}: its kernels may fail to launch", stacklevel=4)
    return version


@contextmanager
def emulate(arch: str = DEFAULT_ARCHITECTURE) -> Iterator[None]:
    """Inside this, Triton's kernels run on an emulated GPU, and PyTorch's "cuda" means that GPU.

    A launch raises attncheck.emulator.KernelFault where a GPU would fault, and for what the
    sanitizer finds. It raises attncheck.emulator.Unmodelled for an instruction that is lacking.
    """
    architecture_named(arch)
    check_triton()
    with emulating(arch):
        yield


@contextmanager
def emulating(arch: str) -> Iterator[None]:
    """emulate(), for a caller that has checked the architecture and Triton's version."""
    from attncheck._triton import autotuning, compiling, cuda_queries, driver, gpu, tensors

    with ExitStack() as stack:
        if not gpu.is_in_use():
            for part in (driver, compiling, autotuning, cuda_queries, tensors):
                stack.enter_context(part.installed())
        stack.enter_context(gpu.in_use(arch))
        stack.enter_context(tensors.cuda_on_the_cpu())
        yield
