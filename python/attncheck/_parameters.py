"""The parameters that a function names."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from attncheck._core import InputError

# PyTorch's own function has no signature to read.
SDPA_PARAMETERS = ("q", "k", "v", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa")


@dataclass(frozen=True)
class Parameters:
    names: tuple[str, ...] = ()  # in order
    required: frozenset[str] = frozenset()  # those with no default
    positional: int = 0  # how many may be given by position
    is_open: bool = True  # it may take keywords that it does not name

    def after(self, count: int) -> tuple[str, ...]:
        """The names that are left after so many positional arguments."""
        return self.names[min(count, self.positional) :]


def _inspect(fn: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature | None:
    """Nothing if it is opaque."""
    try:
        return inspect.signature(getattr(fn, "forward", fn), follow_wrapped=follow_wrapped)
    except (TypeError, ValueError):
        return None


def _of_kind(signature: inspect.Signature, *kinds: Any) -> list[Parameter]:
    return [p for p in signature.parameters.values() if p.kind in kinds]


def read_parameters(fn: Callable[..., Any], style: str | None) -> Parameters:
    signature = _inspect(fn)
    if signature is None:
        if style == "sdpa" and getattr(fn, "__module__", "") == "torch._C._nn":
            return Parameters(SDPA_PARAMETERS, positional=3, is_open=False)
        return Parameters()
    positional = _of_kind(signature, Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    named = positional + _of_kind(signature, Parameter.KEYWORD_ONLY)
    return Parameters(
        tuple(p.name for p in named),
        frozenset(p.name for p in named if p.default is p.empty),
        len(positional),
        is_open=bool(_of_kind(signature, Parameter.VAR_KEYWORD)),
    )


def check_callable(
    fn: Callable[..., Any], positional: tuple[str, ...], keywords: Iterable[str]
) -> None:
    # A decorator with parameters of its own may fill in those of the function that it wraps.
    signature = _inspect(fn, follow_wrapped=False)
    if signature and _of_kind(signature, Parameter.VAR_POSITIONAL):
        signature = _inspect(fn)
    if signature is None:
        return
    try:
        signature.bind(*positional, **dict.fromkeys(keywords))
    except TypeError as error:
        call = ", ".join([*positional, *(f"{name}=..." for name in sorted(keywords))])
        raise InputError(
            f"the function cannot be called as fn({call}): {error}. Wrap it in a function that "
            "takes those arguments, and supplies any other"
        ) from None
