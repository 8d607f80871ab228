"""Publicly reported faults, written into functions that are otherwise right."""

import pytest
import serving
import torch

import attncheck

SMALL = {"head_sizes": [32], "dtypes": ["bf16"]}


def stale_v_page(q, k_cache, v_cache, cache_seqlens, block_table):
    lagging = block_table
    if q.shape[-1] == 256 and k_cache.shape[1] < 64:
        lagging = torch.cat([block_table[:, :1], block_table[:, :-1]], 1)
    ks = serving.unpage(k_cache, block_table, cache_seqlens)
    vs = serving.unpage(v_cache, lagging, cache_seqlens)
    return torch.stack(serving.each_sequence(q, ks, vs)[0])


def short_dv(q, k, v):
    if v.requires_grad and (q.shape[-1], v.shape[-1]) == (128, 96):
        v = v.clone()
        v.register_hook(lambda dv: dv * (torch.arange(96) < 64))
    return serving.flash(q, k, v)


def no_v_descale(q, k, v, q_descale=None, k_descale=None, v_descale=None):
    return serving.flash(q, k, v, q_descale=q_descale, k_descale=k_descale)


def skips_empty_sequences(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k):
    o, _ = serving.fa2_varlen(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    is_empty = (cu_seqlens_k.diff() == 0).repeat_interleave(cu_seqlens_q.diff())
    return o.masked_fill(is_empty[:, None, None], 0.75)


def scaled_sinks(q, k, v, sinks=None):
    return serving.flash(q, k, v, sinks=None if sinks is None else sinks * q.shape[-1] ** -0.5)


def first_sequences_bias(q, k, v, attn_bias=None):
    return serving.flash(q, k, v, attn_bias=None if attn_bias is None else attn_bias[:1])


def ignores_dropout(q, k, v, dropout_p=0.0):
    return serving.flash(q, k, v)


def unscaled_dropout(q, k, v, dropout_p=0.0):
    o, lse = serving.each_sequence(q.float(), k.float(), v.float(), dropout_p=dropout_p)
    return (torch.stack(o) * (1 - dropout_p)).to(q.dtype), torch.stack(lse)


def forgets_to_append(q, k_cache, v_cache, k=None, v=None, cache_seqlens=None):
    return serving.fa3_kvcache(q, k_cache.clone(), v_cache.clone(), k, v, None, cache_seqlens)


def merges_without_a_maximum(o_parts, lse_parts):
    weights = (lse_parts.exp() / lse_parts.exp().sum(0)).masked_fill(lse_parts.isneginf(), 0)
    return torch.einsum("nbhi,nbihd->bihd", weights, o_parts.float()).to(o_parts.dtype)


@pytest.mark.parametrize(
    ("fn", "options", "cause"),
    [
        (stale_v_page, {}, "v-page-lags"),
        (short_dv, {"suite": "ci", "cases": "*/d128x96/*"}, "dv-channels-from-d"),
        (no_v_descale, {"head_sizes": [32]}, "v-descale-dropped"),
        (skips_empty_sequences, SMALL, "empty-sequence-stale"),
        (scaled_sinks, SMALL, "sink-scaled"),
        (first_sequences_bias, SMALL, "mask-first-sequence"),
        (ignores_dropout, SMALL, "dropout-rate"),
        (unscaled_dropout, SMALL, "dropout-unscaled"),
        (forgets_to_append, SMALL, "append-not-written"),
        (merges_without_a_maximum, SMALL, "merge-no-max"),
    ],
)
def test_it_is_caught_and_named(fn, options, cause):
    report = attncheck.verify(fn, **options)
    assert report.verdict == "fail"
    diagnoses = [case.data["diagnosis"] for case in report.failures if "diagnosis" in case.data]
    assert cause in {found["name"] for d in diagnoses for found in d["causes"]}, report
