"""Judges tensors that the caller has, and gives their true values."""

import math
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from attncheck import _core
from attncheck._arrays import is_numpy_bf16, on_host, type_name
from attncheck._report import Report

Profile = Literal["strict", "relaxed", "loose", "half"]


class Conventions(TypedDict, total=False):
    lse_base: Literal["e", "2", 2]
    empty_lse: float
    alibi_lse: Literal["distance", "key"]


CONVENTIONS: dict[str, Any] = {"lse_base": "e", "empty_lse": -math.inf, "alibi_lse": "distance"}
DEFAULTS: dict[str, Any] = CONVENTIONS | {"layout": None, "dtype": None, "profile": "strict"}
OPTIONS = {*DEFAULTS, *(row["name"] for row in _core.OPTIONS if row["describes_files"])}
INPUTS = set(_core.INPUTS) - {"q", "k", "v"}  # those three are not keywords
OUTPUTS = set(_core.OUTPUTS)


class Reference(dict[str, NDArray[np.float64]]):
    """o, lse, dq, dk and dv, and o_bound and so on. They are attributes too."""

    def __getattr__(self, name: str) -> NDArray[np.float64]:
        if name not in self:
            raise AttributeError(f"there is no {name}; there are {', '.join(self)}")
        return self[name]


def _split(given: dict[str, Any], known: set[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Into tensors and options."""
    if unknown := given.keys() - known - {"q", "k", "v"}:
        raise TypeError(
            f"unexpected keyword {min(unknown)!r}; there are {', '.join(sorted(known))}"
        )
    for name in "qkv":
        if given[name] is None:
            raise TypeError(f"'{name}' must be a tensor, not None")
    # Such as q.grad, where no gradient arrived. Leaving it out would let the rest pass.
    # Without dO there was no backward pass, so no gradient is expected.
    for name in ("o", "lse", *(("dq", "dk", "dv") if given.get("do") is not None else ())):
        if name in given and given[name] is None:
            raise _core.InputError(f"'{name}' is None; leave it out if it is not to be judged")
    given = {name: value for name, value in given.items() if value is not None}
    tensors = {name: value for name, value in given.items() if name not in OPTIONS}
    options = DEFAULTS | {name: value for name, value in given.items() if name in OPTIONS}
    if isinstance(options.get("causal"), bool | np.bool_):  # True is what it is to flash_attn_func
        options["causal"] = "bottom-right" if options["causal"] else "none"
    if options["dtype"] is not None:
        options["dtype"] = type_name(options["dtype"])
    options["lse_base"] = str(options["lse_base"])
    options["bf16"] = [name for name, tensor in tensors.items() if is_numpy_bf16(tensor)]
    return {name: on_host(name, tensor) for name, tensor in tensors.items()}, options


def check(q: Any, k: Any, v: Any, **given: Any) -> Report:
    """Judges the outputs that are given, as `attncheck check` does.

    The keywords are the names of a tensor file and the problem options, as in docs/commands.md.
    """
    tensors, options = _split({"q": q, "k": k, "v": v, **given}, OPTIONS | INPUTS | OUTPUTS)
    return Report(*_core.check(tensors, options))


def assert_close(q: Any, k: Any, v: Any, **given: Any) -> Report:
    """Raises AssertionError unless check() passes. Undecided is not a pass."""
    __tracebackhide__ = True
    report = check(q, k, v, **given)
    if not report.passed:
        raise AssertionError(str(report))
    return report


def reference(q: Any, k: Any, v: Any, *, bounds: bool = False, **given: Any) -> Reference:
    """The true values in float64, in the inputs' layout. With `do`, the gradients too."""
    tensors, options = _split({"q": q, "k": k, "v": v, **given}, OPTIONS | INPUTS)
    return Reference(_core.reference(tensors, options, bounds))
