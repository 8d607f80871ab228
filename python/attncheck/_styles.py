"""The table of styles: the ways in which a function can be called, and what each keyword tries."""

from dataclasses import dataclass, field
from typing import Literal

from attncheck._core import FEATURES, OPTIONS
from attncheck._parameters import Parameters

StyleName = Literal["flash", "varlen", "kvcache", "sdpa", "flex", "merge", "call"]

MASKS = ("bottom-right", "top-left")
# The features that lie in the tensors, which no keyword shows.
SHAPES = ("unequal_lengths", "grouped_heads", "strides")


@dataclass(frozen=True)
class Keyword:
    # The operand or option whose value it gets, or an entry of DERIVED in _arguments.py.
    source: str
    # What it lets a case have, by the core's names for features and masks.
    grants: tuple[str, ...] = ()
    # The same, except that naming the keyword in features= does not ask for these.
    offers: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # keywords without which it cannot be used
    brings: tuple[str, ...] = ()  # keywords that go with it, if the function names them
    declinable: bool = False  # the function may raise on it, unless it was asked for
    keeps_default: bool = False  # in a case without it, since functions differ on what is neutral


@dataclass(frozen=True)
class Style:
    keywords: dict[str, Keyword] = field(default_factory=dict)
    positional: tuple[str, ...] = ("q", "k", "v")
    essential: tuple[str, ...] = ()  # keywords that are passed whatever features= says
    shapes: tuple[str, ...] = ("unequal_lengths", "grouped_heads")  # tried by default
    rows_first: bool = True  # (B, S, H, D), and not (B, H, S, D)
    causal: str = "bottom-right"  # the mask of a function that is always causal
    backward: bool = True  # by default


SINKS = Keyword("sinks", ("sinks", "sink_gradient"), declinable=True)
PAGES = Keyword("block_table", ("paged", "used_lengths"), brings=("seqused_k",))
FLASH = {
    row["keyword"]: Keyword(row["name"], (row["feature"],)) for row in OPTIONS if row["keyword"]
}
FLASH |= {
    "causal": Keyword("is_masked", ("bottom-right",)),
    "attention_chunk": Keyword("chunk", ("chunks",), keeps_default=True),
    "num_splits": Keyword("splits", ("splits",), declinable=True, keeps_default=True),
    "attn_bias": Keyword("bias", ("bias", "bias_gradient"), declinable=True),
    "sinks": SINKS,
    "learnable_sink": SINKS,
    "s_aux": SINKS,
    **{
        name: Keyword(
            name,
            ("descales",),
            needs=("k_descale", "v_descale"),
            brings=("q_descale",),
            declinable=True,
        )
        for name in ("q_descale", "k_descale", "v_descale")
    },
}
CACHE = {
    "block_table": PAGES,
    "page_table": PAGES,
    "cu_seqlens_q": Keyword("cu_seqlens_q", ("varlen",), brings=("max_seqlen_q",)),
    "max_seqlen_q": Keyword("max_seqlen_q", needs=("cu_seqlens_q",)),
    "return_softmax_lse": Keyword("true"),
}
VARLEN = CACHE | {
    "cu_seqlens_k": Keyword("cu_seqlens_k"),
    "max_seqlen_k": Keyword("max_seqlen_k"),
    "seqused_k": Keyword("seqused_k", ("used_lengths",)),
}
KVCACHE = CACHE | {
    "cache_seqlens": Keyword("seqused_k", ("used_lengths",)),
    "cache_batch_idx": Keyword("cache_batch_idx", ("cache_slots",), declinable=True),
    "cache_leftpad": Keyword("cache_leftpad", ("left_padding",), declinable=True),
    "k": Keyword("k_new", ("append",), needs=("v",), declinable=True),
    "v": Keyword("v_new", ("append",), needs=("k",), declinable=True),
}
HEADS_FIRST = {
    "scale": Keyword("scale", ("any_scale",)),
    "enable_gqa": Keyword("enable_gqa", ("grouped_heads",)),
}
SDPA = HEADS_FIRST | {
    "is_causal": Keyword("is_causal", ("top-left",)),
    "attn_mask": Keyword(
        "attn_mask", ("bottom-right", "window"), offers=("boolean_mask", "bias", "bias_gradient")
    ),
    "dropout_p": FLASH["dropout_p"],
}
FLEX = HEADS_FIRST | {
    "score_mod": Keyword(
        "score_mod", ("softcap", "alibi", "bias"), offers=("bias_gradient",), declinable=True
    ),
    "block_mask": Keyword(
        "block_mask", (*MASKS, "window", "chunks", "boolean_mask"), declinable=True
    ),
}
# The flash-attention keywords that the object of the `call` style has beside the core's own names.
CALL_ALIASES = {
    name: keyword
    for name, keyword in (FLASH | VARLEN | KVCACHE).items()
    if name not in ("causal", "k", "v", "return_softmax_lse")
}
# None of these is passed. They are only the words that features= may have.
CALL = {name: Keyword(name, keyword.grants) for name, keyword in CALL_ALIASES.items()}
CALL |= {name: Keyword(name, (name,)) for name in (*FEATURES, *MASKS)}
CALL |= {
    "causal": FLASH["causal"],
    "attn_mask": Keyword("mask", ("boolean_mask",)),
    "bias": Keyword("bias", ("bias",), offers=("bias_gradient",)),
    "sinks": Keyword("sinks", ("sinks",), offers=("sink_gradient",)),
}

STYLES: dict[StyleName, Style] = {
    "flash": Style(FLASH),
    "varlen": Style(
        FLASH | VARLEN, essential=("cu_seqlens_q", "cu_seqlens_k", "max_seqlen_q", "max_seqlen_k")
    ),
    "kvcache": Style(FLASH | KVCACHE, essential=("cache_seqlens",), backward=False),
    "sdpa": Style(SDPA, shapes=("unequal_lengths",), rows_first=False, causal="top-left"),
    "flex": Style(FLEX, shapes=("unequal_lengths",), rows_first=False, causal="top-left"),
    "merge": Style(positional=("o_parts", "lse_parts"), shapes=(), backward=False),
    "call": Style(CALL, positional=("call",), shapes=()),
}

# The keywords that show a style. Many functions call their scale `scale`, so that says nothing.
FLASH_MARKS = {"softmax_scale", "causal", "window_size", "softcap", "alibi_slopes", "deterministic"}
SDPA_MARKS = {"is_causal", "attn_mask"}
FLEX_MARKS = {"score_mod", "block_mask"}


def infer_style(parameters: Parameters, features: set[str] | None) -> StyleName:
    """From the names of a function's parameters, and from features= if that was given."""
    chosen = set(parameters.after(3)) if features is None else features
    names = chosen | set(parameters.after(3))
    if parameters.names[:1] == ("call",):
        return "call"
    if parameters.positional > 1 and "lse" in parameters.names[1].lower():
        return "merge"
    if "cache_seqlens" in names:
        return "kvcache"
    if "cu_seqlens_q" in names and names & {"cu_seqlens_k", "seqused_k"}:
        return "varlen"
    if names & FLEX_MARKS and not names & (FLASH_MARKS | SDPA_MARKS):
        return "flex"
    if chosen & {*SDPA_MARKS, "enable_gqa"} and not chosen & FLASH_MARKS:
        return "sdpa"
    return "flash"
