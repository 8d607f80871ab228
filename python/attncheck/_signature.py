"""What a function takes, from the keywords that it names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from attncheck._core import InputError
from attncheck._parameters import Parameters, check_callable, read_parameters
from attncheck._styles import MASKS, SHAPES, STYLES, Keyword, Style, StyleName, infer_style


@dataclass(frozen=True)
class Signature:
    style_name: StyleName
    is_inferred: bool  # the user did not give the style
    keywords: dict[str, Keyword]  # that are tried
    shapes: frozenset[str]  # the members of SHAPES that are tried
    asked: frozenset[str]  # the features and masks that features= asks for
    parameters: Parameters

    @property
    def style(self) -> Style:
        return STYLES[self.style_name]

    @property
    def passed(self) -> dict[str, Keyword]:
        """The keywords that the function is called with."""
        return {} if self.style_name == "call" else self.keywords

    def _granted(self) -> set[str]:
        granted = {name for k in self.keywords.values() for name in k.grants + k.offers}
        return granted | self.shapes | ({"merge"} if self.style_name == "merge" else set())

    @property
    def features(self) -> list[str]:
        return sorted(self._granted() - set(MASKS))

    @property
    def masks(self) -> list[str]:
        return [mask for mask in MASKS if mask in self._granted()]

    def gives(self, source: str) -> bool:
        """Whether some keyword carries this operand or option."""
        return any(keyword.source == source for keyword in self.keywords.values())

    def requires(self, source: str) -> bool:
        """Whether a parameter with no default does."""
        required = self.parameters.required
        return any(k.source == source and name in required for name, k in self.passed.items())

    @property
    def is_always_paged(self) -> bool:
        lacks_offsets = self.style_name == "varlen" and not self.gives("cu_seqlens_k")
        return lacks_offsets or self.requires("block_table")

    def without(self, source: str) -> "Signature":
        return replace(
            self, keywords={n: k for n, k in self.keywords.items() if k.source != source}
        )

    def as_flash(self) -> "Signature | None":
        """The same function on dense tensors alone, if nothing says that it needs more."""
        flash = {n: k for n, k in self.keywords.items() if n in STYLES["flash"].keywords}
        needs_more = (self.keywords.keys() - flash.keys()) & self.parameters.required
        if self.style_name not in ("varlen", "kvcache") or not self.is_inferred or needs_more:
            return None
        return replace(self, style_name="flash", keywords=flash)


def _usable(style: Style, named: Iterable[str]) -> dict[str, Keyword]:
    """The keywords that have all that they need. Of two names for one thing, the first is used."""
    known = {name: style.keywords[name] for name in named if name in style.keywords}
    keywords: dict[str, Keyword] = {}
    for name, keyword in known.items():
        if keyword not in keywords.values() and known.keys() >= set(keyword.needs):
            keywords[name] = keyword
    return keywords


def _chosen(style: Style, features: set[str], parameters: Parameters) -> dict[str, Keyword]:
    """The keywords that features= names, and those that must go with them."""
    known = [*style.keywords, *(name for name in SHAPES if name not in style.keywords)]
    if unknown := features - set(known):
        raise InputError(f"there is no feature {min(unknown)!r}; there are {', '.join(known)}")
    own = _usable(style, parameters.after(len(style.positional)))
    names = []
    for name in sorted(features & style.keywords.keys()):
        keyword = style.keywords[name]
        # The function may have another name for it.
        names.append(next((other for other in own if own[other] == keyword), name))
    names += [name for name in style.essential if name in own or parameters.is_open]
    lacks_offsets = "cu_seqlens_k" in style.essential and "cu_seqlens_k" not in names
    for name, keyword in own.items():
        is_needed = name in parameters.required or lacks_offsets
        if keyword.source == "true" or (keyword.source == "block_table" and is_needed):
            names.append(name)
    for name in names.copy():
        keyword = style.keywords[name]
        names += [*keyword.needs, *(other for other in keyword.brings if other in own)]
    return _usable(style, names)


def _check_essentials(signature: Signature) -> None:
    gives = signature.gives
    knows_keys = gives("cu_seqlens_k") or (gives("block_table") and gives("seqused_k"))
    if signature.style_name == "varlen" and not (gives("cu_seqlens_q") and knows_keys):
        raise InputError(
            "a function in the varlen style must take cu_seqlens_q, and either cu_seqlens_k, or "
            "block_table and seqused_k"
        )
    if signature.style_name == "kvcache" and not gives("seqused_k"):
        raise InputError("a function in the kvcache style must take cache_seqlens")


def read_signature(
    fn: Callable[..., Any], style: StyleName | None, features: Iterable[str] | None
) -> Signature:
    if not callable(fn):
        raise TypeError(f"the function to verify cannot be a {type(fn).__name__}")
    if style is not None and (not isinstance(style, str) or style not in STYLES):
        raise InputError(f"style must be one of {', '.join(STYLES)}, not {style!r}")
    parameters = read_parameters(fn, style)
    wanted = None if features is None else set(features)
    name = style or infer_style(parameters, wanted)
    row = STYLES[name]
    if wanted is not None:
        keywords, shapes = _chosen(row, wanted, parameters), wanted & set(SHAPES)
    elif name == "call" or (parameters.is_open and row.keywords):
        raise InputError(
            "the function's signature does not show what it takes: pass features=, from "
            + ", ".join(dict.fromkeys([*row.keywords, *SHAPES]))
            + ("" if style else '. For scaled_dot_product_attention, pass style="sdpa"')
        )
    else:
        keywords, shapes = _usable(row, parameters.after(len(row.positional))), set(row.shapes)

    asked = {
        g for n in wanted or () for g in (row.keywords[n].grants if n in row.keywords else [n])
    }
    signature = Signature(
        name, style is None, keywords, frozenset(shapes), frozenset(asked), parameters
    )
    _check_essentials(signature)
    check_callable(fn, row.positional, signature.passed)
    return signature
