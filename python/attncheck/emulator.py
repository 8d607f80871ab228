"""Loads PTX and launches its kernels on the CPU, as an A100 would, or an H100 if they need one."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from attncheck import _core, _launches
from attncheck._arrays import is_numpy_bf16
from attncheck._core import InputError, KernelFault, Unmodelled

__all__ = ["KernelFault", "Module", "Unmodelled"]

FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
MOST_SECONDS = 1e7


def _three(what: str, sizes: int | Sequence[int]) -> list[int]:
    given = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    if not 1 <= len(given) <= 3 or not all(0 <= size < 2**32 for size in given):
        raise InputError(f"{what} must be one to three sizes, not {sizes}")
    return [*map(int, given), 1, 1][:3]


def _pack(index: int, argument: Any, size: int) -> Any:
    if isinstance(argument, np.generic):
        return argument.tobytes()
    try:
        if argument is None or isinstance(argument, int):
            value = argument or 0
            return value.to_bytes(size, "little", signed=value < 0)
        if isinstance(argument, float):
            return struct.pack(FLOAT_FORMATS[size], argument)
    except (OverflowError, KeyError):
        raise InputError(f"argument {index}, {argument}, does not fit {size} bytes") from None
    if is_numpy_bf16(argument):
        return argument.view(np.uint16)
    return argument.detach() if hasattr(argument, "detach") else argument


class Module:
    """One PTX file. Raises Unmodelled if it cannot be read."""

    def __init__(self, ptx: str) -> None:
        self._module = _core.PtxModule(ptx)
        self.kernels: list[str] = self._module.kernels()

    def launch(
        self,
        kernel: str,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        arguments: Sequence[Any],
        *,
        shared_bytes: int = 0,
        cluster: int | Sequence[int] | None = None,
        seed: int = 0,
        timeout: float = 600,
        sanitize: bool = True,
    ) -> None:
        """Runs a kernel to its end. `seed` picks the order of blocks and warps.

        An argument is a tensor on the CPU, which is changed in place; an int or a float, sized to
        its parameter; None for a null pointer; or the bytes of a struct. Raises KernelFault where a
        GPU would fault and, with `sanitize`, for a race or a barrier that only some threads reach.
        Raises Unmodelled for an instruction that the emulator lacks.
        """
        if kernel not in self.kernels:
            raise InputError(f"the PTX has no kernel {kernel!r}; it has {', '.join(self.kernels)}")
        sizes = self._module.parameter_bytes(kernel)
        if len(arguments) != len(sizes):
            raise InputError(f"{kernel} takes {len(sizes)} arguments, not {len(arguments)}")
        if not (0 <= shared_bytes < 2**32 and 0 < timeout <= MOST_SECONDS):
            raise InputError("shared_bytes or timeout is out of range")
        packed = [_pack(n, argument, sizes[n]) for n, argument in enumerate(arguments)]
        blocks = [] if cluster is None else _three("cluster", cluster)
        shaped = _three("grid", grid), _three("block", block), packed, shared_bytes, blocks
        _launches.launch(self._module, kernel, shaped, seed, timeout, sanitize)
