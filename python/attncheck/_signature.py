"""What a function takes, from the keywords that it names."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from attncheck._core import OPTIONS, InputError

Style = Literal["flash", "sdpa"]

# What each keyword lets a case have, by the core's names for features and masks.
KEYWORDS: dict[Style, dict[str, tuple[str, ...]]] = {
    "flash": {row["keyword"]: (row["feature"],) for row in OPTIONS if row["keyword"]}
    | {"causal": ("bottom-right",)},
    "sdpa": {
        "scale": ("any_scale",),
        "is_causal": ("top-left",),
        "attn_mask": ("bottom-right", "window"),
        "enable_gqa": ("grouped_heads",),
    },
}
# The features that lie in the tensors, which no keyword shows.
SHAPES = ("unequal_lengths", "grouped_heads", "strides")
MASKS = ("bottom-right", "top-left")


@dataclass(frozen=True)
class Signature:
    style: Style
    names: frozenset[str]  # keywords, and members of SHAPES
    never_varied: tuple[str, ...]  # the function's other parameters

    def _granted(self) -> set[str]:
        table = {name: (name,) for name in SHAPES} | KEYWORDS[self.style]
        return {granted for name in self.names for granted in table[name]}

    @property
    def features(self) -> list[str]:
        return sorted(self._granted() - set(MASKS))

    @property
    def masks(self) -> list[str]:
        return [mask for mask in MASKS if mask in self._granted()]


def _inspect(fn: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature | None:
    """Nothing if it is opaque."""
    try:
        return inspect.signature(getattr(fn, "forward", fn), follow_wrapped=follow_wrapped)
    except (TypeError, ValueError):
        return None


def _has(signature: inspect.Signature, kind: Any) -> bool:
    return any(p.kind is kind for p in signature.parameters.values())


def _options(signature: inspect.Signature | None) -> list[str]:
    """The parameters after Q, K and V."""
    parameters = list(signature.parameters.values()) if signature else []
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [p.name for p in positional[3:] + [p for p in parameters if p.kind is p.KEYWORD_ONLY]]


def _check_callable(fn: Callable[..., Any], keywords: Iterable[str]) -> None:
    # A decorator with parameters of its own may fill in those of the function that it wraps.
    signature = _inspect(fn, follow_wrapped=False)
    if signature and _has(signature, inspect.Parameter.VAR_POSITIONAL):
        signature = _inspect(fn)
    if signature is None:
        return
    try:
        signature.bind("q", "k", "v", **dict.fromkeys(keywords))
    except TypeError as error:
        call = ", ".join(["q", "k", "v", *(f"{name}=..." for name in sorted(keywords))])
        raise InputError(
            f"the function cannot be called as fn({call}): {error}. Wrap it in a function that "
            "takes those arguments, and supplies any other"
        ) from None


def read_signature(
    fn: Callable[..., Any], style: Style | None, features: Iterable[str] | None
) -> Signature:
    if not callable(fn):
        raise TypeError(f"the function to verify cannot be a {type(fn).__name__}")
    if style is not None and style not in KEYWORDS:
        raise InputError(f"style must be 'flash' or 'sdpa', not {style!r}")
    signature = _inspect(fn)
    parameters = _options(signature)
    named = None
    if signature and not _has(signature, inspect.Parameter.VAR_KEYWORD):
        named = set(parameters)
    elif style == "sdpa" and getattr(fn, "__module__", "") == "torch._C._nn":  # PyTorch's own
        named, parameters = set(KEYWORDS["sdpa"]), ["dropout_p", *KEYWORDS["sdpa"]]
    if features is not None:
        named = {features} if isinstance(features, str) else set(features)
    if named is None:
        raise InputError(
            "the function's signature does not show what it takes: pass features=, from "
            + ", ".join([*KEYWORDS[style or "flash"], *SHAPES])
            + ("" if style else '. For scaled_dot_product_attention, pass style="sdpa"')
        )

    if style is None:
        # Many functions call their scale `scale`, so that alone says nothing.
        is_sdpa = (
            named & (KEYWORDS["sdpa"].keys() - {"scale"}) and not named & KEYWORDS["flash"].keys()
        )
        style = "sdpa" if is_sdpa else "flash"
    known = [*KEYWORDS[style], *SHAPES]
    if features is None:
        named &= KEYWORDS[style].keys()
        named |= {"unequal_lengths", "grouped_heads"} if style == "flash" else {"unequal_lengths"}
    elif unknown := named - set(known):
        raise InputError(f"there is no feature {min(unknown)!r}; there are {', '.join(known)}")
    keywords = named - set(SHAPES)
    _check_callable(fn, keywords)
    return Signature(style, frozenset(named), tuple(p for p in parameters if p not in keywords))
