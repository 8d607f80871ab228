"""Straightforward functions with the signatures of flash-attention 2 and 3 and of vLLM."""

import torch


def one_sequence(
    q,
    k,
    v,
    softmax_scale=None,
    causal=False,
    window_size=None,
    softcap=0.0,
    attention_chunk=0,
    slopes=None,
    bias=None,
    sinks=None,
    dropout_p=0.0,
    descales=(None, None, None),
):
    """On (S, H, D) tensors, in float32. Returns O, and LSE as (H, Sq)."""
    dtype = torch.bfloat16 if q.element_size() == 1 else q.dtype
    q, k, v = (
        x.float()
        if by is None
        else x.float() * by.repeat_interleave(x.shape[1] // len(by))[:, None]
        for x, by in zip((q, k, v), descales, strict=True)
    )
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    own, key = torch.arange(len(q))[:, None] + len(k) - len(q), torch.arange(len(k))
    left, right = window_size or (-1, -1)
    right = 0 if causal else right
    visible = ((key >= own - left) | (left < 0)) & ((key <= own + right) | (right < 0))
    if attention_chunk:
        visible &= key // attention_chunk == own // attention_chunk
    k, v = (x.masked_fill(~visible.any(0)[:, None, None], 0) for x in (k, v))  # evicted rows

    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    scores = torch.einsum("ihd,jhd->hij", q, k) * scale
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    if slopes is not None:
        scores = scores - slopes[:, None, None] * (own - key).abs()
    if bias is not None:
        scores = scores + bias
    sinks = torch.full(q.shape[1:2], -torch.inf) if sinks is None else sinks
    column = sinks[:, None, None].expand(-1, len(q), 1)
    scores = torch.cat([scores.masked_fill(~visible, -torch.inf), column], -1)
    empty = scores.isneginf().all(-1, keepdim=True)
    scores = scores.masked_fill(empty, 0)
    p = torch.dropout(scores.softmax(-1).masked_fill(empty, 0)[..., :-1], dropout_p, True)
    lse = scores.logsumexp(-1).masked_fill(empty[..., 0], -torch.inf)
    return torch.einsum("hij,jhd->ihd", p, v).to(dtype), lse


def each_sequence(qs, ks, vs, alibi_slopes=None, bias=None, descales=(None,) * 3, **options):
    """Returns the Os and the LSEs."""

    def entry(x, b):
        return None if x is None else x[b % len(x)]

    bias = None if bias is None else bias.float()
    results = [
        one_sequence(
            *qkv,
            slopes=entry(alibi_slopes, b),
            bias=entry(bias, b),
            descales=[entry(by, b) for by in descales],
            **options,
        )
        for b, qkv in enumerate(zip(qs, ks, vs, strict=True))
    ]
    return [o for o, _ in results], [lse for _, lse in results]


def unpack(x, offsets, lengths=None):
    lengths = offsets.diff() if lengths is None else lengths
    return [x[start : start + n] for start, n in zip(offsets[:-1], lengths, strict=True)]


def unpage(cache, table, lengths):
    return [cache[row.long()].flatten(0, 1)[:n] for row, n in zip(table, lengths, strict=True)]


def flash(
    q,
    k,
    v,
    dropout_p=0.0,
    softmax_scale=None,
    causal=False,
    attention_chunk=0,
    attn_bias=None,
    sinks=None,
    q_descale=None,
    k_descale=None,
    v_descale=None,
):
    o, lse = each_sequence(
        q,
        k,
        v,
        bias=attn_bias,
        descales=(q_descale, k_descale, v_descale),
        dropout_p=dropout_p,
        softmax_scale=softmax_scale,
        causal=causal,
        attention_chunk=attention_chunk,
        sinks=sinks,
    )
    return torch.stack(o), torch.stack(lse)


def fa2_varlen(
    q,
    k,
    v,
    cu_seqlens_q,
    cu_seqlens_k,
    max_seqlen_q,
    max_seqlen_k,
    dropout_p=0.0,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    softcap=0.0,
    alibi_slopes=None,
    deterministic=False,
    return_attn_probs=False,
    block_table=None,
):
    assert (max_seqlen_q, max_seqlen_k) == (cu_seqlens_q.diff().max(), cu_seqlens_k.diff().max())
    if block_table is None:
        ks, vs = (unpack(x, cu_seqlens_k) for x in (k, v))
    else:
        ks, vs = (unpage(x, block_table, cu_seqlens_k.diff()) for x in (k, v))
    o, lse = each_sequence(
        unpack(q, cu_seqlens_q),
        ks,
        vs,
        alibi_slopes,
        dropout_p=dropout_p,
        softmax_scale=softmax_scale,
        causal=causal,
        window_size=window_size,
        softcap=softcap,
    )
    return torch.cat(o), torch.cat(lse, 1)


def vllm_varlen(
    q,
    k,
    v,
    max_seqlen_q,
    cu_seqlens_q,
    max_seqlen_k,
    cu_seqlens_k=None,
    seqused_k=None,
    softmax_scale=None,
    causal=False,
    window_size=None,
    block_table=None,
    return_softmax_lse=False,
    out=None,
    q_descale=None,
    k_descale=None,
    v_descale=None,
    num_splits=0,
    s_aux=None,
):
    assert (cu_seqlens_k is None) != (seqused_k is None)
    if block_table is None:
        ks, vs = (unpack(x, cu_seqlens_k) for x in (k, v))
    else:
        ks, vs = (unpage(x, block_table, seqused_k) for x in (k, v))
    o, lse = each_sequence(
        unpack(q, cu_seqlens_q),
        ks,
        vs,
        descales=(q_descale, k_descale, v_descale),
        softmax_scale=softmax_scale,
        causal=causal,
        window_size=window_size,
        sinks=s_aux,
    )
    return (torch.cat(o), torch.cat(lse, 1)) if return_softmax_lse else torch.cat(o)


def fa3_kvcache(
    q,
    k_cache,
    v_cache,
    k=None,
    v=None,
    rotary_cos=None,
    cache_seqlens=None,
    cache_batch_idx=None,
    cache_leftpad=None,
    page_table=None,
    cu_seqlens_q=None,
    max_seqlen_q=None,
    q_descale=None,
    k_descale=None,
    v_descale=None,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    attention_chunk=0,
    num_splits=0,
    return_softmax_lse=False,
):
    ks, vs = [], []
    for b, length in enumerate(cache_seqlens.tolist()):
        first = 0 if cache_leftpad is None else int(cache_leftpad[b])
        row = torch.arange(first, length + (0 if k is None else k.shape[1]))
        if page_table is None:
            entry = torch.full_like(row, b if cache_batch_idx is None else cache_batch_idx[b])
        else:
            entry, row = page_table[b].long()[row // k_cache.shape[1]], row % k_cache.shape[1]
        for cache, new, gathered in [(k_cache, k, ks), (v_cache, v, vs)]:
            if new is not None:
                cache[entry[length - first :], row[length - first :]] = new[b]
            gathered.append(cache[entry, row])
    o, lse = each_sequence(
        q if cu_seqlens_q is None else unpack(q, cu_seqlens_q),
        ks,
        vs,
        descales=(q_descale, k_descale, v_descale),
        softmax_scale=softmax_scale,
        causal=causal,
        window_size=window_size,
        attention_chunk=attention_chunk,
    )
    if cu_seqlens_q is None:
        o, lse = torch.stack(o), torch.stack(lse)
    else:
        o, lse = torch.cat(o), torch.cat(lse, 1)
    return (o, lse) if return_softmax_lse else o


def paged_decode(q, k_cache, v_cache, cache_seqlens, block_table):
    ks, vs = (unpage(x, block_table, cache_seqlens) for x in (k_cache, v_cache))
    return torch.stack(each_sequence(q, ks, vs)[0])


def flex(q, k, v, score_mod=None, block_mask=None, scale=None, enable_gqa=False):
    k, v = (x.float().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q.float() @ k.mT * scale
    indices = torch.meshgrid(*map(torch.arange, scores.shape), indexing="ij")
    if score_mod is not None:
        scores = score_mod(scores, *indices)
    if block_mask is not None:
        scores = scores.masked_fill(~block_mask.mask_mod(*indices), -torch.inf)
    empty = scores.isneginf().all(-1, keepdim=True)
    return (scores.masked_fill(empty, 0).softmax(-1).masked_fill(empty, 0) @ v).to(q.dtype)


def merge(o_parts, lse_parts):
    weights = lse_parts.softmax(0).nan_to_num(0)
    o = torch.einsum("nbhi,nbihd->bihd", weights, o_parts.float())
    return o.to(o_parts.dtype), lse_parts.logsumexp(0)


def launcher(call):
    if call.block_table is None:
        lengths = [None] * len(call.k) if call.seqused_k is None else call.seqused_k
        ks, vs = ([x[b, :n] for b, n in enumerate(lengths)] for x in (call.k, call.v))
    else:
        ks, vs = (unpage(x, call.block_table, call.cache_seqlens) for x in (call.k, call.v))
    o, lse = each_sequence(
        call.q,
        ks,
        vs,
        softmax_scale=call.scale,
        causal=call.causal,
        window_size=call.window_size,
        sinks=call.sinks,
    )
    return torch.stack(o), torch.stack(lse)
