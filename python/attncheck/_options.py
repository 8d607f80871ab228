"""The options of verify(), and declare(), which keeps some of them with a function."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from attncheck._arrays import type_name
from attncheck._core import InputError
from attncheck._saved import CONVENTIONS, Conventions, Profile
from attncheck._styles import StyleName

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = TypeVar("Function", bound=Callable[..., Any])


class Declaration(Conventions, total=False):
    """What a function is for. docs/python.md describes each."""

    style: StyleName | None
    features: Iterable[str] | None
    dtypes: Iterable[Any] | None
    kv_dtypes: Iterable[Any] | None
    head_sizes: Iterable[int | tuple[int, int]] | None
    length_multiple: int
    backward: bool | None
    device: str | None
    arch: str | None
    max_queries: int | None
    max_keys: int | None
    queries_at_most_keys: bool
    no_empty_rows: bool
    head_counts: Iterable[int] | None
    group_sizes: Iterable[int] | None
    causal_only: bool | Literal["bottom-right", "top-left"]
    windows: str | Iterable[str | tuple[int, int]] | None
    contiguous_only: bool
    page_sizes: Iterable[int] | None
    part_counts: Iterable[int] | None
    paged_only: bool
    scalar_descales: bool
    v_in_k: bool
    finite_cache: bool | Literal["window"]


class Options(Declaration, total=False):
    """And how it is to be run."""

    suite: Literal["smoke", "ci", "full"]
    profile: Profile
    cases: str | Iterable[str] | None
    seed: int
    search: float
    timeout: float | None
    accept: str | Iterable[str]
    out: str | os.PathLike[str] | None


DECLARABLE: dict[str, Any] = CONVENTIONS | {
    "style": None,
    "features": None,
    "dtypes": None,
    "kv_dtypes": None,
    "head_sizes": None,
    "length_multiple": 1,
    "backward": None,
    "device": None,
    "arch": None,
    "max_queries": None,
    "max_keys": None,
    "queries_at_most_keys": False,
    "no_empty_rows": False,
    "head_counts": None,
    "group_sizes": None,
    "causal_only": False,
    "windows": None,
    "contiguous_only": False,
    "page_sizes": None,
    "part_counts": None,
    "paged_only": False,
    "scalar_descales": False,
    "v_in_k": False,
    "finite_cache": False,
}
DEFAULTS: dict[str, Any] = DECLARABLE | {
    "suite": "smoke",
    "profile": "strict",
    "cases": None,
    "seed": 0,
    "search": 0,
    "timeout": None,
    "accept": [],
    "out": None,
}
# Where one value or many may be given.
LISTS = {
    "cases",
    "dtypes",
    "kv_dtypes",
    "features",
    "head_sizes",
    "head_counts",
    "group_sizes",
    "windows",
    "page_sizes",
    "part_counts",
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
    for name in ("dtypes", "kv_dtypes"):
        if options.get(name) is not None:
            options[name] = [type_name(dtype) for dtype in options[name]]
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
