"""Attention as a user would write it, in float32."""

import torch

from torch_attention import position_bias


def full(
    q, k, v, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, alibi_slopes=None
):
    group = q.shape[2] // k.shape[2]
    keys, values = (x.float().repeat_interleave(group, 2) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    scores = torch.einsum("bihd,bjhd->bhij", q.float(), keys) * scale
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    mask = "bottom-right" if causal else "none"
    bias = position_bias(q.shape[1], k.shape[1], mask, window_size, alibi_slopes).float()
    empty = bias.isinf().all(-1, keepdim=True)
    scores = scores + bias.masked_fill(empty, 0)
    o = torch.einsum("bhij,bjhd->bihd", scores.softmax(-1).masked_fill(empty, 0), values)
    return o.to(q.dtype), scores.logsumexp(-1).masked_fill(empty[..., 0], -torch.inf)


def plain(q, k, v):
    scores = torch.einsum("bihd,bjhd->bhij", q.float(), k.float()) * q.shape[-1] ** -0.5
    return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1), v.float()).to(q.dtype)


def top_left(q, k, v, causal):
    q, k, v = (x.float().transpose(1, 2) for x in (q, k, v))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        o = torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=True
        )
    return o.transpose(1, 2)
