"""The arguments with which a function is called."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from attncheck import _score_functions
from attncheck._core import INPUTS
from attncheck._placement import Placement
from attncheck._signature import Signature
from attncheck._styles import CALL_ALIASES


class Causal(str):
    """The name of a causal mask. "none" is false, so that `if call.causal` does what it says."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return self != "none"


def _longest(placed: Placement, offsets: str) -> int | None:
    return int(placed.tensors[offsets].diff().max()) if offsets in placed.tensors else None


# The sources of keywords that are neither operands nor options.
DERIVED: dict[str, Callable[[Placement], Any]] = {
    "true": lambda _: True,
    "is_masked": lambda placed: placed.call.options["causal"] != "none",
    "alibi": lambda placed: placed.tensors.get("alibi_slopes"),
    "enable_gqa": lambda p: p.call.inputs["q"].shape[1] != p.call.inputs["k"].shape[1],
    "max_seqlen_q": lambda placed: _longest(placed, "cu_seqlens_q"),
    "max_seqlen_k": lambda placed: _longest(placed, "cu_seqlens_k"),
    "is_causal": _score_functions.is_causal,
    "attn_mask": _score_functions.attn_mask,
    "score_mod": _score_functions.score_mod,
    "block_mask": _score_functions.block_mask,
}


def _value(placed: Placement, source: str) -> Any:
    if source in DERIVED:
        return DERIVED[source](placed)
    return placed.tensors.get(source) if source in INPUTS else placed.call.options[source]


def _call_object(placed: Placement) -> SimpleNamespace:
    # dO goes to autograd, and no kernel is given the keep mask.
    operands = {name: placed.tensors.get(name) for name in INPUTS if name not in ("do", "keep")}
    aliases = {name: _value(placed, keyword.source) for name, keyword in CALL_ALIASES.items()}
    causal = Causal(placed.call.options["causal"])
    return SimpleNamespace(**placed.call.options | operands | aliases | {"causal": causal})


def make_arguments(placed: Placement, signature: Signature) -> tuple[list[Any], dict[str, Any]]:
    """The positional ones, and the keywords."""
    if signature.style_name == "call":
        return [_call_object(placed)], {}
    keywords = {}
    for name, keyword in signature.passed.items():
        value = _value(placed, keyword.source)
        has_default = name in set(signature.parameters.names) - signature.parameters.required
        if not (keyword.keeps_default and has_default and not value):
            keywords[name] = value
    return [placed.tensors[name] for name in signature.style.positional], keywords
