"""Judges tensors that the caller has, and gives their true values."""

import math
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from attncheck import _core
from attncheck._arrays import on_host, type_name, type_of_bits
from attncheck._report import Report

Profile = Literal["strict", "relaxed", "loose", "half", "eager"]


class Conventions(TypedDict, total=False):
    lse_base: Literal["e", "2", 2]
    empty_lse: float
    alibi_lse: Literal["distance", "key"]


CONVENTIONS: dict[str, Any] = {"lse_base": "e", "empty_lse": -math.inf, "alibi_lse": "distance"}
DEFAULTS: dict[str, Any] = CONVENTIONS | {
    "layout": None,
    "dtype": None,
    "profile": "strict",
    "rows": 0,
}
OPTIONS = {*DEFAULTS, *(row["name"] for row in _core.OPTIONS if row["describes_files"])}
# flash-attention's names for the options.
KEYWORDS = {
    row["keyword"]: row["name"]
    for row in _core.OPTIONS
    if row["describes_files"] and row["keyword"]
}
INPUTS = set(_core.INPUTS)
OUTPUTS = set(_core.OUTPUTS)
GRADIENTS = OUTPUTS - {"o", "lse"}


class Reference(dict[str, NDArray[np.float64]]):
    """o, lse and the gradients, and o_bound and so on. They are attributes too."""

    def __getattr__(self, name: str) -> NDArray[np.float64]:
        if name not in self:
            raise AttributeError(f"there is no {name}; there are {', '.join(self)}")
        return self[name]


def _rename(given: dict[str, Any], known: set[str]) -> dict[str, Any]:
    """Gives each keyword its usual name. A None gives way to a value under another name."""
    renamed: dict[str, Any] = {}
    keywords: dict[str, str] = {}
    for keyword, value in given.items():
        name = KEYWORDS.get(keyword) or _core.usual_name(keyword) or keyword
        if name not in known:
            raise TypeError(f"unexpected keyword {keyword!r}; there are {', '.join(sorted(known))}")
        if keyword == "attn_mask":  # its type says whether it is the mask or the bias
            name = keyword
        if renamed.get(name) is None:
            renamed[name], keywords[name] = value, keyword
        elif value is not None:
            raise TypeError(f"{keywords[name]!r} and {keyword!r} both give {name!r}")
    return renamed


def split(
    given: dict[str, Any], known: set[str] = OPTIONS | INPUTS | OUTPUTS
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Into tensors and options."""
    given = _rename(given, known)
    for name in "qkv":
        if given[name] is None and given.get("o_parts") is None:
            raise TypeError(f"'{name}' must be a tensor, not None")
    # Such as q.grad, where no gradient arrived. Leaving it out would let the rest pass.
    # Without dO there was no backward pass, so no gradient is expected.
    expected = OUTPUTS if given.get("do") is not None else OUTPUTS - GRADIENTS
    for name, value in given.items():
        if name in expected and value is None:
            raise _core.InputError(f"'{name}' is None; leave it out if it is not to be judged")
    given = {name: value for name, value in given.items() if value is not None}
    tensors = {name: value for name, value in given.items() if name not in OPTIONS}
    options = DEFAULTS | {name: value for name, value in given.items() if name in OPTIONS}
    if isinstance(options.get("causal"), bool | np.bool_):  # True is what it is to flash_attn_func
        options["causal"] = "bottom-right" if options["causal"] else "none"
    if options["dtype"] is not None:
        options["dtype"] = type_name(options["dtype"])
    options["lse_base"] = str(options["lse_base"])
    options["bits"] = {name: bits for name, x in tensors.items() if (bits := type_of_bits(name, x))}
    return {name: on_host(name, tensor) for name, tensor in tensors.items()}, options


def check(q: Any = None, k: Any = None, v: Any = None, **given: Any) -> Report:
    """Judges the outputs that are given, as `attncheck check` does.

    The keywords are the names of a tensor file and the problem options, as in docs/commands.md.
    A merge has o_parts and lse_parts in place of q, k and v.
    """
    tensors, options = split({"q": q, "k": k, "v": v, **given})
    return Report(*_core.check(tensors, options | {"diagnose": True}))


def assert_close(q: Any = None, k: Any = None, v: Any = None, **given: Any) -> Report:
    """Raises AssertionError unless check() passes. Undecided is not a pass."""
    __tracebackhide__ = True
    report = check(q, k, v, **given)
    if not report.passed:
        raise AssertionError(str(report))
    return report


def reference(
    q: Any = None, k: Any = None, v: Any = None, *, bounds: bool = False, **given: Any
) -> Reference:
    """The true values in float64, in the inputs' layout. With `do`, the gradients too."""
    tensors, options = split({"q": q, "k": k, "v": v, **given}, (OPTIONS - {"rows"}) | INPUTS)
    return Reference(_core.reference(tensors, options, bounds))
