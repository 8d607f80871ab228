"""Reads the arguments of other libraries' attention functions as those of attncheck.check()."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from attncheck._parameters import SDPA_PARAMETERS

Arguments = dict[str, Any]


class NotUnderstoodError(Exception):
    """The call has something that cannot be judged."""


@dataclass
class Reading:
    inputs: tuple[str, ...]  # the parameters that hold Q, K and V
    keywords: dict[str, Any] = field(default_factory=dict)  # of check(), apart from those
    # From the inputs, or from their gradients, to three tensors in the layout of `keywords`.
    split: Callable[..., tuple[Tensor, ...]] = lambda *tensors: tensors
    arrange: Callable[[Tensor], Tensor] = lambda o: o  # likewise for O and dO
    is_fused: bool = True  # otherwise it may be made of separate operations


def _refuse_dropout(rate: float | None) -> None:
    if rate:
        raise NotUnderstoodError(
            "it has dropout, and its keep mask is not known: set the rate to 0"
        )


def _four_axes(x: Tensor) -> Tensor:
    return x.reshape((1,) * (4 - x.ndim) + x.shape) if x.ndim < 4 else x.flatten(0, -4)


def _same_batch(*tensors: Tensor) -> tuple[Tensor, ...]:
    batch = max(len(x) for x in tensors)
    return tuple(x.expand(batch, *x.shape[1:]) for x in tensors)


def _mask_keywords(mask: Tensor | None) -> dict[str, Tensor]:
    return {} if mask is None else {"mask" if mask.dtype == torch.bool else "bias": mask.detach()}


def sdpa_names(_: Any) -> tuple[str, ...]:
    return ("query", "key", "value", *SDPA_PARAMETERS[3:])


def own_names(fn: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(fn).parameters)


def read_sdpa(given: Arguments) -> Reading:
    _refuse_dropout(given.get("dropout_p"))
    q, mask = given["query"], given.get("attn_mask")
    if q.is_nested:
        raise NotUnderstoodError("its tensors are nested")
    if mask is not None and hasattr(mask, "_materialize"):  # causal_lower_right() and its like
        mask = mask._materialize(q.device)
    if mask is not None and q.ndim > 4:
        mask = mask.expand(*q.shape[:-3], *((1, 1, 1, *mask.shape)[-3:])).flatten(0, -4)
    keywords = {"layout": "bhsd", "scale": given.get("scale")} | _mask_keywords(mask)
    keywords["causal"] = "top-left" if given.get("is_causal") else "none"
    return Reading(
        ("query", "key", "value"),
        keywords,
        lambda *tensors: _same_batch(*map(_four_axes, tensors)),
        _four_axes,
    )


# The parameters of flash-attention's functions that check() takes by the same name.
FLASH_KEYWORDS = (
    *("softmax_scale", "causal", "window_size", "softcap", "alibi_slopes", "attention_chunk"),
    *("learnable_sink", "s_aux", "sinks", "q_descale", "k_descale", "v_descale"),
    *("cu_seqlens_q", "cu_seqlens_k", "seqused_q", "seqused_k", "cache_seqlens"),
    *("block_table", "page_table", "cache_batch_idx", "cache_leftpad"),
)
FLASH_INPUTS: dict[tuple[str, ...], Callable[..., tuple[Tensor, ...]]] = {
    ("qkv",): lambda qkv: qkv.unbind(-3),
    ("q", "kv"): lambda q, kv: (q, *kv.unbind(-3)),
    ("q", "k_cache", "v_cache"): lambda *tensors: tensors,
    ("q", "k", "v"): lambda *tensors: tensors,
}


def read_flash(given: Arguments) -> Reading:
    _refuse_dropout(given.get("dropout_p"))
    given = {name: value for name, value in given.items() if value is not None}
    if extra := given.keys() & {"rotary_cos", "qv", "score_mod", "mask_mod", "cu_seqlens_k_new"}:
        raise NotUnderstoodError(f"it has {min(extra)}")
    inputs = next((names for names in FLASH_INPUTS if given.keys() >= set(names)), None)
    if inputs is None:
        raise NotUnderstoodError("its parameters do not have flash-attention's names")
    keywords = {"layout": "bshd"} | {n: given[n] for n in FLASH_KEYWORDS if n in given}
    if "cu_seqlens" in given:
        keywords |= dict.fromkeys(("cu_seqlens_q", "cu_seqlens_k"), given["cu_seqlens"])
    if "k_cache" in given and "k" in given:
        keywords |= {"k_new": given["k"], "v_new": given["v"]}
    if "window_size" in given:
        keywords["window_size"] = tuple(-1 if n is None else n for n in given["window_size"])
    return Reading(inputs, keywords, FLASH_INPUTS[inputs])


def interface_names(_: Any) -> tuple[str, ...]:
    return ("module", "query", "key", "value", "attention_mask")


def _whole_mask(mask: Any, q: Tensor, keys: int) -> Tensor:
    """A mask that says all that is hidden: a tensor of four axes, or FlexAttention's."""
    if isinstance(mask, Tensor):
        return mask[..., :keys]
    from torch.nn.attention.flex_attention import create_mask

    return create_mask(mask.mask_mod, *mask.shape[:2], q.shape[2], keys, q.device)


def _implied_masks(given: Arguments, is_flash: bool) -> dict[str, Any]:
    """What a fused kernel is trusted to hide where the mask tensor leaves it out."""
    queries = given["query"].shape[2]
    is_causal = given.get("is_causal")
    is_causal = getattr(given["module"], "is_causal", True) if is_causal is None else is_causal
    keywords: dict[str, Any] = {}
    if is_causal:
        keywords["causal"] = "bottom-right" if is_flash or queries == 1 else "top-left"
    if window := given.get("sliding_window"):
        keywords["window"] = window if isinstance(window, tuple) else (window - 1, window - 1)
    return keywords


def read_interface(implementation: str, given: Arguments) -> Reading:
    """A function in transformers' AttentionInterface."""
    _refuse_dropout(given.get("dropout"))
    q, keys, mask = given["query"], given["key"].shape[2], given.get("attention_mask")
    is_flash = "flash" in implementation
    # These pack or page the batch, which shows only in the call that they make themselves.
    is_packed = any(given.get(name) is not None for name in ("cache", "cu_seq_lens_q"))
    positions = given.get("position_ids")
    restarts = is_flash and mask is None and positions is not None and (positions.diff() < 0).any()
    if is_packed or restarts or (is_flash and isinstance(mask, Tensor) and mask.ndim == 2):
        raise NotUnderstoodError("it packs its batch")

    keywords = {"layout": "bhsd", "scale": given.get("scaling"), "softcap": given.get("softcap")}
    keywords["sinks"] = given.get("s_aux")
    if mask is not None:
        keywords |= _mask_keywords(_whole_mask(mask, q, keys))
    elif implementation != "eager":
        keywords |= _implied_masks(given, is_flash)
    if (bias := given.get("position_bias")) is not None:
        keywords["bias"] = bias.detach().float() + keywords.get("bias", 0)
    return Reading(
        ("query", "key", "value"),
        keywords,
        _same_batch,
        lambda o: o.transpose(1, 2),
        is_fused=is_flash or implementation in ("sdpa", "flex_attention"),
    )
