"""The options of verify(), and declare(), which keeps some of them with a function."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from attncheck._arrays import type_name
from attncheck._core import InputError
from attncheck._saved import CONVENTIONS, Conventions, Profile
from attncheck._signature import Style

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = TypeVar("Function", bound=Callable[..., Any])


class Declaration(Conventions, total=False):
    """What a function is for. docs/python.md describes each."""

    style: Style | None
    features: Iterable[str] | None
    dtypes: Iterable[Any]
    head_sizes: Iterable[int] | None
    length_multiple: int
    backward: bool
    device: str | None
    max_queries: int | None
    max_keys: int | None
    queries_at_most_keys: bool
    no_empty_rows: bool
    head_counts: Iterable[int] | None
    group_sizes: Iterable[int] | None
    causal_only: bool | Literal["bottom-right", "top-left"]
    windows: str | Iterable[str | tuple[int, int]] | None
    contiguous_only: bool


class Options(Declaration, total=False):
    """And how it is to be run."""

    suite: Literal["smoke", "ci", "full"]
    profile: Profile
    cases: str | Iterable[str] | None
    seed: int
    timeout: float | None
    accept: str | Iterable[str]
    out: str | os.PathLike[str] | None


DECLARABLE: dict[str, Any] = CONVENTIONS | {
    "style": None,
    "features": None,
    "dtypes": ("fp16", "bf16"),
    "head_sizes": None,
    "length_multiple": 1,
    "backward": True,
    "device": None,
    "max_queries": None,
    "max_keys": None,
    "queries_at_most_keys": False,
    "no_empty_rows": False,
    "head_counts": None,
    "group_sizes": None,
    "causal_only": False,
    "windows": None,
    "contiguous_only": False,
}
DEFAULTS: dict[str, Any] = DECLARABLE | {
    "suite": "smoke",
    "profile": "strict",
    "cases": None,
    "seed": 0,
    "timeout": None,
    "accept": [],
    "out": None,
}
# Where one value or many may be given.
LISTS = {
    "cases",
    "dtypes",
    "features",
    "head_sizes",
    "head_counts",
    "group_sizes",
    "windows",
    "accept",
}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def normalise(given: dict[str, Any], known: dict[str, Any] = DEFAULTS) -> dict[str, Any]:
    """The given options, with a list wherever one or many may be given."""
    if unknown := given.keys() - known.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}; there are {', '.join(known)}")
    options = {
        name: _as_list(value) if name in LISTS and value is not None else value
        for name, value in given.items()
    }
    if options.get("cases") == []:
        raise InputError("cases is empty, so nothing would be checked")
    if "dtypes" in options:
        options["dtypes"] = [type_name(dtype) for dtype in options["dtypes"] or ()]
    if "lse_base" in options:
        options["lse_base"] = str(options["lse_base"])
    return options


def declare(**options: "Unpack[Declaration]") -> Callable[[Function], Function]:
    """A decorator that keeps options with a function, for verify() and `attncheck run` to read."""
    declared = normalise(dict(options), DECLARABLE)

    def attach(fn: Function) -> Function:
        vars(fn)["attncheck_declaration"] = declared_for(fn) | declared
        return fn

    return attach


def declared_for(fn: Callable[..., Any]) -> dict[str, Any]:
    return dict(getattr(fn, "__dict__", {}).get("attncheck_declaration", {}))
