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
# The features that lie in the shapes of the tensors, which no keyword shows.
SHAPES = ("unequal_lengths", "grouped_heads")
MASKS = ("bottom-right", "top-left")


@dataclass(frozen=True)
class Signature:
    style: Style
    names: frozenset[str]  # keywords, and members of SHAPES

    def _granted(self) -> set[str]:
        table = {name: (name,) for name in SHAPES} | KEYWORDS[self.style]
        return {granted for name in self.names for granted in table[name]}

    @property
    def features(self) -> list[str]:
        return sorted(self._granted() - set(MASKS))

    @property
    def masks(self) -> list[str]:
        return ["none", *(mask for mask in MASKS if mask in self._granted())]


def _keywords(fn: Callable[..., Any]) -> set[str] | None:
    """Nothing if the signature is opaque."""
    try:
        parameters = inspect.signature(getattr(fn, "forward", fn)).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return None
    return {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def read_signature(
    fn: Callable[..., Any], style: Style | None, features: Iterable[str] | None
) -> Signature:
    if not callable(fn):
        raise TypeError(f"the function to verify cannot be a {type(fn).__name__}")
    if style is not None and style not in KEYWORDS:
        raise InputError(f"style must be 'flash' or 'sdpa', not {style!r}")
    named = _keywords(fn)
    if named is None and style == "sdpa" and getattr(fn, "__module__", "") == "torch._C._nn":
        named = set(KEYWORDS["sdpa"])  # PyTorch's own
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
        shapes = set(SHAPES) if style == "flash" else {"unequal_lengths"}
        return Signature(style, frozenset(named & KEYWORDS[style].keys() | shapes))
    if unknown := named - set(known):
        raise InputError(f"there is no feature {min(unknown)!r}; there are {', '.join(known)}")
    return Signature(style, frozenset(named))
