"""A call's masks and biases, as SDPA's attn_mask and as FlexAttention's two functions."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attncheck._placement import Placement


def _lengths(placed: Placement) -> tuple[int, int]:
    return placed.call.inputs["q"].shape[2], placed.call.inputs["k"].shape[2]


def _shift(placed: Placement) -> int:
    """What to add to a query's index to get the key at its own position."""
    queries, keys = _lengths(placed)
    return 0 if placed.call.options["causal"] == "top-left" else keys - queries


def _position_rule(placed: Placement) -> Callable[[Tensor, Tensor], Tensor] | None:
    """Whether causality, the window and chunks leave a key to a query. None if they leave all."""
    options, shift = placed.call.options, _shift(placed)
    left, right = options["window"]
    right = right if options["causal"] == "none" else 0
    chunk = options["chunk"]

    def sees(query: Tensor, key: Tensor) -> Tensor:
        own = query + shift
        terms = [key >= own - left] if left >= 0 else []
        terms += [key <= own + right] if right >= 0 else []
        terms += [(own >= 0) & (key // chunk == own // chunk)] if chunk else []
        return functools.reduce(operator.and_, terms)

    return sees if left >= 0 or right >= 0 or chunk else None


def is_causal(placed: Placement) -> bool:
    """SDPA takes either this or a mask, so it is false if a mask is needed as well."""
    options = placed.call.options
    needs_mask = options["window"] != (-1, -1) or placed.tensors.keys() & {"mask", "bias"}
    return options["causal"] == "top-left" and not needs_mask


def attn_mask(placed: Placement) -> Tensor | None:
    """It has an axis of 1 wherever all that goes into it has one."""
    mask, bias = placed.tensors.get("mask"), placed.tensors.get("bias")
    if (sees := _position_rule(placed)) and not is_causal(placed):
        query, key = (torch.arange(n, device=placed.tensors["q"].device) for n in _lengths(placed))
        visible = sees(query[:, None], key)
        mask = visible if mask is None else mask & visible
    if mask is None or bias is None:
        return mask if bias is None else bias
    # In float64, so that summing dBias over the new axes adds no error of ours.
    return torch.where(mask, bias.double(), -torch.inf).to(bias.dtype)


def _element(tensor: Tensor, *indices: Tensor) -> Tensor:
    """As if each axis of 1 were repeated."""
    return tensor[tuple(i if n > 1 else 0 * i for i, n in zip(indices, tensor.shape, strict=True))]


def score_mod(placed: Placement) -> Callable[..., Tensor] | None:
    softcap, shift = placed.call.options["softcap"], _shift(placed)
    slopes, bias = placed.tensors.get("alibi_slopes"), placed.tensors.get("bias")
    if not softcap and slopes is None and bias is None:
        return None
    # The gradient of a tensor that is indexed is summed in that tensor's type.
    bias = None if bias is None else bias.float()

    def modify(score: Tensor, b: Tensor, h: Tensor, query: Tensor, key: Tensor) -> Tensor:
        if softcap:
            score = softcap * torch.tanh(score / softcap)
        if slopes is not None:
            score = score - slopes[b, h] * (query + shift - key).abs()
        return score if bias is None else score + _element(bias, b, h, query, key)

    return modify


def block_mask(placed: Placement) -> Any:
    from torch.nn.attention.flex_attention import create_block_mask

    sees, mask = _position_rule(placed), placed.tensors.get("mask")
    if sees is None and mask is None:
        return None

    def mask_mod(b: Tensor, h: Tensor, query: Tensor, key: Tensor) -> Tensor:
        terms = [] if sees is None else [sees(query, key)]
        terms += [] if mask is None else [_element(mask, b, h, query, key)]
        return functools.reduce(operator.and_, terms)

    batch, heads = (1, 1) if mask is None else mask.shape[:2]
    return create_block_mask(mask_mod, batch, heads, *_lengths(placed), placed.tensors["q"].device)
