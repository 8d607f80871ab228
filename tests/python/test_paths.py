"""Faults that are confined to one code path, written as a user would have them."""

import math

import pytest
import torch

import attncheck
from torch_attention import position_bias

FP16 = {"dtypes": ["fp16"], "head_sizes": [64], "backward": False}


def scores_of(q, k, kv_heads=None):
    kv_heads = (
        torch.arange(q.shape[2]) // (q.shape[2] // k.shape[2]) if kv_heads is None else kv_heads
    )
    return (
        torch.einsum("bihd,bjhd->bhij", q.float(), k.float()[:, :, kv_heads]) * q.shape[-1] ** -0.5
    )


def weights_of(scores):
    empty = scores.isinf().all(-1, keepdim=True)
    return scores.masked_fill(empty, 0).softmax(-1).masked_fill(empty, 0)


def mix(p, v):
    values = v.float().repeat_interleave(p.shape[1] // v.shape[2], 2)
    return torch.einsum("bhij,bjhd->bihd", p.float(), values).to(v.dtype)


def mask_of(q, k, causal=False, window=(-1, -1)):
    mask = "bottom-right" if causal else "none"
    return position_bias(q.shape[1], k.shape[1], mask, window, None).float()


def triggers(report):
    return {tuple(case.data["diagnosis"].get("trigger", ["?"])) for case in report.failures}


def causes(report):
    return {c["name"] for case in report.failures for c in case.data["diagnosis"]["causes"]}


def group_of_3_as_4(q, k, v):
    group = q.shape[2] // k.shape[2]
    kv_heads = torch.arange(q.shape[2]) // (4 if group == 3 and k.shape[1] % 256 == 0 else group)
    return mix(scores_of(q, k, kv_heads).softmax(-1), v[:, :, kv_heads])


def test_a_group_of_3_that_is_taken_as_4():
    q, k = torch.zeros(1, 1, 6, 64).half(), torch.zeros(1, 256, 2, 64).half()
    v = k + torch.arange(2).half()[:, None]
    assert attncheck.reference(q, k, v)["o"][0, 0, 3, 0] == pytest.approx(1)
    assert group_of_3_as_4(q, k, v)[0, 0, 3, 0] == 0

    report = attncheck.verify(group_of_3_as_4, suite="ci", **FP16)
    # With one KV head, every head reads the right one.
    assert triggers(report) == {("Sk a multiple of 256", "a group of 3", "more than 4 heads")}
    assert causes(report) == {"group-rounded-up"}
    text = str(report)
    assert "fails only with Sk a multiple of 256, a group of 3, and more than 4 heads" in text
    assert text.count("\nFAIL  ") == 1


def dv_overflows_in_decoding(q, k, v):
    scores = scores_of(q, k)
    decodes = q.shape[1] == 1 and k.shape[1] % 64 == 0
    if decodes and v.requires_grad and (scores.logsumexp(-1) < -88.7).any():
        v = v.clone()
        v.register_hook(lambda dv: dv * math.nan)
    return mix(scores.softmax(-1), v)


def test_a_dv_that_is_nan_for_one_query_with_low_scores():
    q, k = torch.full((1, 1, 1, 64), 3.0).half(), torch.full((1, 128, 1, 64), -5.0).half()
    dv = attncheck.reference(q, k, k, do=torch.ones_like(q))["dv"]
    assert dv.flatten().tolist() == pytest.approx([1 / 128] * k.numel())

    report = attncheck.verify(dv_overflows_in_decoding, suite="ci", **FP16 | {"backward": True})
    assert triggers(report) == {("one query", "Sk a multiple of 64", "scores far below 0")}
    assert causes(report) == {"padding-overflows-dv"}


def wrong_last_row_of_mask(query, key, value, attn_mask=None):
    q, k, v = (x.transpose(1, 2) for x in (query, key, value))
    scores = scores_of(q, k)
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.zeros(attn_mask.shape).masked_fill(~attn_mask, -math.inf)
        bias = attn_mask.float().expand_as(scores).clone()
        if key.stride(1) == value.stride(1) == 0 and q.shape[1] % 64 == 1:
            bias[:, :, -1] = bias[:, :, 0]
        scores = scores + bias
    return mix(weights_of(scores), v).transpose(1, 2)


def test_a_last_row_that_takes_the_wrong_row_of_the_mask():
    q = torch.zeros(1, 2, 65, 64).half()
    v = (q[:, :1] + torch.arange(65).half()[:, None]).expand_as(q)
    mask = torch.ones(65, 65, dtype=torch.bool).tril()
    truth = attncheck.reference(q, v, v, mask=mask, layout="bhsd")["o"]
    assert truth[0, 0, 64, 0] == pytest.approx(32)
    assert wrong_last_row_of_mask(q, v, v, mask)[0, 0, 64, 0] == 0

    report = attncheck.verify(wrong_last_row_of_mask, style="sdpa", suite="ci", **FP16)
    needed = {"Sq one more than a multiple of 64", "K and V with a head stride of 0"}
    assert report.failures
    assert all(needed <= set(trigger) for trigger in triggers(report))
    assert causes(report) == {"last-mask-row"}, str(report)


def finite_max_and_mask(q, k, v, causal):
    scores = (scores_of(q, k) * math.log2(math.e) + mask_of(q, k, causal)).nan_to_num(neginf=-5e4)
    padded = torch.nn.functional.pad(scores, (0, -k.shape[1] % 64), value=-5e4)
    p = (padded - padded.amax(-1, keepdim=True).clamp(min=-5e4)).exp2()
    return mix((p / p.sum(-1, keepdim=True).clamp(min=1e-30))[..., : k.shape[1]], v)


def p_read_as_bf16(q, k, v):
    scores = scores_of(q, k)
    p = (scores - scores.amax(-1, keepdim=True)).exp()
    return mix(p.half().view(torch.bfloat16).float() / p.sum(-1, keepdim=True), v)


def causal_skipped_for_more_queries(q, k, v, causal):
    causal = causal and q.shape[1] <= k.shape[1]
    return mix(weights_of(scores_of(q, k) + mask_of(q, k, causal)), v)


def products_in_16_bits(q, k, v):
    keys = k.repeat_interleave(q.shape[2] // k.shape[2], 2).transpose(1, 2)
    rows = [(row[..., None, :] * keys).float().sum(-1) for row in q.unbind(1)]
    return mix((torch.stack(rows, 2) * q.shape[-1] ** -0.5).softmax(-1), v)


def v_zeroed_outside_first_window(q, k, v, window_size):
    mask = mask_of(q, k, window=window_size)
    mask = mask.reshape(mask.shape[-2:])
    first = mask[torch.arange(q.shape[1]) // 16 * 16]
    return mix(weights_of(scores_of(q, k) + mask) * first.isfinite(), v)


@pytest.mark.parametrize(
    ("fn", "options", "cause"),
    [
        (finite_max_and_mask, {"no_empty_rows": True}, "finite-max-and-mask"),
        (p_read_as_bf16, {"dtypes": ["bf16"]}, "p-as-other-type"),
        (causal_skipped_for_more_queries, {}, "causal-ignored"),
        (products_in_16_bits, {}, "narrow-terms"),
        (v_zeroed_outside_first_window, {}, "v-in-first-window"),
    ],
)
def test_the_cause_of_a_public_fault(fn, options, cause):
    report = attncheck.verify(fn, **FP16 | options)
    assert cause in causes(report), str(report)
    for case in report.failures:
        named = {c["name"] for c in case.data["diagnosis"]["causes"]}
        assert not named or cause in named, str(report)
    if fn is causal_skipped_for_more_queries:
        assert triggers(report) == {("Sq > Sk", "a causal mask")}


def test_a_search_finds_what_the_suite_has_no_case_for():
    def wrong_at_odd_lengths(q, k, v):
        o = mix(scores_of(q, k).softmax(-1), v)
        return o if (q.shape[1], k.shape[1]) in lengths else -o

    lengths = {(4, 64)}
    only = "own/fp16/d64/q4-k64/normal"
    assert attncheck.verify(wrong_at_odd_lengths, cases=only, **FP16)
    report = attncheck.verify(wrong_at_odd_lengths, cases=only, search=0.01, **FP16)
    assert report.data["search"]["cases"] == len(report.cases) - 1 > 0
    assert all(case.id.startswith("search/") for case in report.failures)
    assert any("shrunk" in case.data["diagnosis"] for case in report.failures)
    first = report.failures[0]
    assert "search=" not in first.replay
    assert attncheck.verify(wrong_at_odd_lengths, cases=first.id, **FP16).verdict == "fail"


def test_a_search_keeps_to_the_declaration_and_passes_a_right_function():
    def right(q, k, v, causal):
        assert q.shape[1] % 16 == k.shape[1] % 16 == 0
        assert k.shape[1] <= 256
        return mix(weights_of(scores_of(q, k) + mask_of(q, k, causal)), v)

    report = attncheck.verify(right, search=2, length_multiple=16, max_keys=256, **FP16)
    assert report, str(report)
    assert "A search of 2 s ran" in str(report)


@pytest.mark.parametrize("seconds", [-1, math.nan])
def test_a_search_needs_a_time(seconds):
    with pytest.raises(attncheck.InputError, match="search must be"):
        attncheck.verify(group_of_3_as_4, search=seconds)
