"""Gives the kernels that a function launches the settings of the case that is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from attncheck import _core

# Those of a launch outside verify(). gpu/emulator/settings.hpp describes each.
DEFAULTS = {"poison": 0xFF}

# The grid, the block, the kernel's own arguments, its dynamic shared memory, and its cluster or [].
Arguments = tuple[list[int], list[int], list[Any], int, list[int]]


@dataclass
class Launches:
    settings: dict[str, Any]
    kernels: list[str] = field(default_factory=list)  # each once
    observations: list[str] = field(default_factory=list)  # of the sanitizer, for each launch
    hung: bool = False
    unsanitized: bool = False  # the function turned the sanitizer off
    configurations: list[dict[str, Any]] = field(default_factory=list)  # each once


# Not a context variable: autograd may run a backward pass on a thread of its own.
_watched: list[Launches] = []


@contextmanager
def watch(settings: dict[str, Any]) -> Iterator[Launches]:
    _watched.append(Launches(settings))
    try:
        yield _watched[-1]
    finally:
        _watched.pop()


def poison() -> int:
    """The byte that fills memory which nothing has written."""
    return int((_watched[-1].settings if _watched else DEFAULTS)["poison"])


def configuration() -> int:
    """The one that autotuners are to take, from 1; or 0 for any."""
    return int(_watched[-1].settings["configuration"]) if _watched else 0


def add_configuration(kernel: str, text: str, number: int, of: int) -> None:
    entry = {"kernel": kernel, "text": text, "number": number, "of": of}
    if _watched and entry not in _watched[-1].configurations:
        _watched[-1].configurations.append(entry)


def launch(
    module: _core.PtxModule,
    kernel: str,
    arguments: Arguments,
    seed: int,
    seconds: float,
    sanitize: bool,
    fuse: bool = True,
) -> None:
    """What the sanitizer finds goes to the case that is running. With none, it is raised."""
    if not _watched:
        own = {"seed": seed, "seconds": seconds, "sanitize": sanitize, "fuse": fuse}
        module.launch(kernel, *arguments, DEFAULTS | own)
        module.raise_first_hazard()
        return

    launches = _watched[-1]
    case = launches.settings
    if kernel not in launches.kernels:
        launches.kernels.append(kernel)
    settings = case | {
        "seed": (case["seed"] + seed + len(launches.observations)) % 2**64,
        "seconds": min(case["seconds"], seconds),
        "sanitize": case["sanitize"] and sanitize,
        "fuse": case["fuse"] and fuse,
    }
    try:
        module.launch(kernel, *arguments, settings)
    except _core.KernelTimeout:
        launches.hung = True
        raise
    finally:
        launches.observations.append(module.observations())
        launches.unsanitized |= case["sanitize"] and not sanitize
