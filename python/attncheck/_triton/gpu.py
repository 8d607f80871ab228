"""The emulated GPUs, and which of them is in use."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from attncheck import _core
from attncheck._triton import architecture_named
from attncheck._triton.memory import Memory


class Gpu:
    def __init__(self, arch: str) -> None:
        self.architecture = architecture_named(arch)
        self.device = _core.Device(arch)
        self.memory = Memory(self.device)


# Each lasts as long as the process, since Triton keeps the kernels that were loaded on it.
_gpu_of = functools.cache(Gpu)
_in_use: list[Gpu] = []


@contextmanager
def in_use(arch: str) -> Iterator[None]:
    _in_use.append(_gpu_of(arch))
    try:
        yield
    finally:
        _in_use.pop()


def is_in_use() -> bool:
    return bool(_in_use)


def current() -> Gpu:
    if not _in_use:
        raise RuntimeError("this was made for the emulator, and works only inside emulate()")
    return _in_use[-1]
