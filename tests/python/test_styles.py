"""verify() on functions with the signatures that people ship."""

import pytest
import serving
import torch

import attncheck

SMALL = {"head_sizes": [32], "dtypes": ["bf16"]}


def traits(report):
    """What some passing case really had."""
    return {t for case in report.cases if case.verdict == "pass" for t in case.data["traits"]}


@pytest.mark.parametrize(
    ("fn", "options", "tried"),
    [
        (serving.flash, {}, {"dropout", "chunks", "dBias", "dSinks", "descales", "Dv unlike D"}),
        (serving.fa2_varlen, SMALL, {"packed batches", "pages", "dropout", "the backward pass"}),
        (serving.vllm_varlen, {"head_sizes": [32]}, {"packed batches", "pages", "sinks", "e4m3"}),
        (serving.fa3_kvcache, SMALL, {"pages", "appending", "left padding", "cache slots", "LSE"}),
        (serving.paged_decode, SMALL | {"page_sizes": [1, 48], "max_queries": 1}, {"pages"}),
        (serving.flex, SMALL, {"boolean masks", "dBias", "softcap", "windows", "chunks"}),
        (serving.merge, {}, {"merging", "LSE"}),
    ],
)
def test_a_right_function_passes_on_what_its_keywords_name(fn, options, tried):
    report = attncheck.verify(fn, **options)
    assert report.passed, report
    assert tried <= traits(report)
    assert report.summary["unsupported"] == 0


def test_the_call_style_gets_what_features_names():
    features = ["causal", "block_table", "sinks", "unequal_lengths"]
    report = attncheck.verify(serving.launcher, features=features, **SMALL)
    assert report.passed, report
    assert {"pages", "sinks"} <= traits(report)
    assert "windows" in report.not_tried
    with pytest.raises(ValueError, match="features="):
        attncheck.verify(serving.launcher)


def test_parameters_that_no_case_fills_are_named():
    report = attncheck.verify(serving.fa3_kvcache, cases="basic/*", **SMALL)
    assert "never varied: rotary_cos, q_descale" in str(report)


def test_latent_attention_gets_v_as_a_view_of_k():
    shapes = set()

    def decode(q, k_cache, v_cache, cache_seqlens, block_table):
        assert v_cache.data_ptr() == k_cache.data_ptr()
        shapes.add((q.shape[2:], k_cache.shape[2:], v_cache.shape[2:]))
        return serving.paged_decode(q, k_cache, v_cache, cache_seqlens, block_table)

    limits = {"head_counts": [128], "group_sizes": [128], "max_queries": 1, "page_sizes": [64]}
    report = attncheck.verify(
        decode, head_sizes=[(576, 512)], dtypes=["bf16"], v_in_k=True, max_keys=200, **limits
    )
    assert report.passed, report
    assert ((128, 576), (1, 576), (1, 512)) in shapes


def test_fp8_is_for_the_cache_alone_if_q_has_no_descale():
    types = set()

    def attention(q, k, v, k_descale, v_descale):
        types.add((q.dtype, k.dtype))
        return serving.flash(q, k, v, k_descale=k_descale, v_descale=v_descale)

    assert attncheck.verify(attention, dtypes=["e5m2"], head_sizes=[32]).passed
    assert types == {(torch.bfloat16, torch.float8_e5m2)}


def test_a_feature_that_was_not_asked_for_may_be_declined_with_any_exception():
    def attention(q, k, v, dropout_p=0.0):
        assert dropout_p == 0, "no dropout here"
        return serving.flash(q, k, v)

    report = attncheck.verify(attention, **SMALL)
    assert report.passed
    assert "No passing case for dropout: declined, as it raised AssertionError" in str(report)
    assert "no dropout here" in str(report)
    assert attncheck.verify(attention, features=["dropout_p"], **SMALL).verdict == "fail"


def test_page_sizes_that_it_refuses_are_found_and_left_out():
    def decode(q, k_cache, v_cache, cache_seqlens, block_table):
        assert k_cache.shape[1] % 256 == 0, "pages of 256 rows"
        return serving.paged_decode(q, k_cache, v_cache, cache_seqlens, block_table)

    report = attncheck.verify(decode, **SMALL)
    assert report.passed, report
    assert "declined pages of 1, " in str(report)
    assert attncheck.verify(decode, page_sizes=[16], **SMALL).verdict == "fail"


def test_a_cache_may_be_declared_finite():
    def multiplies_unused_rows(q, k_cache, v_cache, cache_seqlens):
        unused = torch.arange(k_cache.shape[1]) >= cache_seqlens[:, None]
        bias = torch.zeros(unused.shape).masked_fill(unused, -torch.inf)
        return serving.flash(q, k_cache, v_cache, attn_bias=bias[:, None, None])[0]

    assert attncheck.verify(multiplies_unused_rows, **SMALL).verdict == "fail"
    assert attncheck.verify(multiplies_unused_rows, finite_cache=True, **SMALL).passed


@pytest.mark.parametrize(
    "emptied",
    [
        "x/bf16/d32/q1-k1-drop0.99/normal",
        "paths/bf16/d32/q1-k64-tl-w15,0-drop0.99-mask.bhqk-hide.random/very-high-scores",
    ],
)
def test_a_case_whose_every_weight_is_dropped_does_not_hold_up_a_correct_function(emptied):
    def sdpa(q, k, v, attn_mask, dropout_p, is_causal):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, attn_mask, dropout_p, is_causal
            )

    report = attncheck.verify(sdpa, cases=[emptied, "x/bf16/d32/q40-k40-drop0.2/normal"], **SMALL)
    assert [case.verdict for case in report.cases] == ["undecided", "pass"]
    assert report.verdict == "pass", report


def test_dropout_leaves_the_users_generator_alone():
    before = torch.get_rng_state()
    report = attncheck.verify(serving.flash, cases="dropout/*", **SMALL)
    assert report.summary["pass"] > 0
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"page_sizes": [16]}, "page_sizes= needs a function that takes block_table"),
        ({"head_sizes": [(64, 0)]}, "a head size must be 1 to"),
        ({"kv_dtypes": ["fp32"]}, "kv_dtypes"),
        ({"finite_cache": "yes"}, "finite_cache must be"),
        ({"style": "paged"}, "style must be one of"),
        ({"style": "kvcache"}, "must take cache_seqlens"),
    ],
)
def test_bad_options_are_refused(options, phrase):
    with pytest.raises(attncheck.InputError, match=phrase):
        attncheck.verify(serving.flash, **options)
