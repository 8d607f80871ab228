"""A function's PASS covers only what its calls exercised, and says what they did not."""

import pytest
import subjects
import torch

import attncheck

SMALL = {"dtypes": ["bf16"], "head_sizes": [16]}


def last_lines(report):
    return str(report).rpartition(f"{report.verdict.upper()}: ")[2]


def right(q, k, v, **options):
    return subjects.full(q, k, v, **options)[0]


def failed_ids(fn, **options):
    return [case.id for case in attncheck.verify(fn, **SMALL | options).failures]


@pytest.mark.parametrize(
    "keyword", ["softmax_scale", "causal", "window_size", "softcap", "alibi_slopes"]
)
def test_a_function_that_ignores_only_one_keyword_fails(keyword):
    def fn(q, k, v, **options):
        del options[keyword]
        return right(q, k, v, **options)

    assert failed_ids(fn, features=[keyword], backward=False)


def test_a_function_that_ignores_deterministic_fails():
    calls = []

    def fn(q, k, v, deterministic):
        calls.append(None)
        order = torch.randperm(k.shape[1], generator=torch.Generator().manual_seed(len(calls)))
        return right(q, k[:, order], v[:, order])

    assert any("-det" in id for id in failed_ids(fn, dtypes=["fp32"], backward=False))


def test_parameters_that_were_never_varied_are_named():
    def fn(q, k, v, softmax_scale=None, is_causal=False, *, qv=None, sm_scale=None):
        return right(q, k, v, softmax_scale=softmax_scale)

    report = attncheck.verify(fn, **SMALL)
    assert report.passed
    assert "never varied: is_causal, qv, sm_scale." in last_lines(report)


def test_a_required_argument_that_cannot_be_filled_is_one_error():
    with pytest.raises(attncheck.InputError, match="sm_scale"):
        attncheck.verify(lambda q, k, v, sm_scale: q)


def test_only_the_functions_own_raise_declines():
    def mistaken(q, k, v, causal):
        if causal:
            torch.ones(2, dtype=torch.int64).softmax(0)
        return right(q, k, v)

    report = attncheck.verify(mistaken, **SMALL)
    assert report.verdict == "fail"
    assert "NotImplementedError" in report.failures[0].cause


def no_causal(q, k, v, causal):
    if causal:
        raise NotImplementedError("no mask yet")
    return right(q, k, v)


def no_fp16(q, k, v):
    if q.dtype == torch.float16:
        raise NotImplementedError("bf16 only")
    return right(q, k, v)


@pytest.mark.parametrize(
    ("fn", "ask", "words"),
    [
        (no_causal, {"features": ["causal"]}, "bottom-right causal: declined"),
        (no_fp16, {"dtypes": ["fp16", "bf16"]}, "fp16: declined"),
    ],
)
def test_what_is_declined_is_named_and_is_missing_evidence_if_it_was_asked_for(fn, ask, words):
    for options, verdict in [({}, "pass"), (ask, "undecided")]:
        report = attncheck.verify(fn, head_sizes=[16], **options)
        assert report.verdict == verdict
        assert f"{words}, as it raised NotImplementedError" in last_lines(report)


def test_declined_grouped_heads_come_with_the_exception():
    report = attncheck.verify(subjects.plain, **SMALL)
    assert report.passed
    assert "declined grouped heads: it raised RuntimeError" in last_lines(report)


def test_a_selection_passes_and_says_what_it_left_out():
    report = attncheck.verify(
        no_causal, cases="x/bf16/d16/q9-k9/normal", features=["causal"], **SMALL
    )
    assert report.passed
    assert "bottom-right causal, arbitrary strides: not in this selection" in last_lines(report)


def test_inference_is_called_too():
    def fn(q, k, v):
        return right(q, k, v) if q.requires_grad else torch.zeros_like(q)

    report = attncheck.verify(fn, cases="basic/*", **SMALL)
    assert report.verdict == "fail"
    assert "only with inference" in str(report)


def test_an_exception_in_inference_is_reported_as_declined():
    def fn(q, k, v):
        assert q.requires_grad
        return right(q, k, v)

    report = attncheck.verify(fn, cases="basic/*", **SMALL)
    assert report.passed
    assert "inference: declined, as it raised AssertionError" in last_lines(report)


def as_if_contiguous(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride())


@pytest.mark.parametrize("careless", range(3))
def test_a_function_that_ignores_the_strides_of_one_input_fails(careless):
    def fn(*inputs):
        return right(*(as_if_contiguous(x) if n == careless else x for n, x in enumerate(inputs)))

    ids = failed_ids(fn, features=[], backward=False)
    assert ids
    assert all(id.startswith("strides/") for id in ids)
    assert not failed_ids(fn, features=[], backward=False, contiguous_only=True)


def test_each_kind_of_view_is_given_with_poison_around_it():
    seen = set()

    def fn(q, k, v):
        storage = torch.empty(0, dtype=q.dtype).set_(q.untyped_storage())
        seen.add("transposed" if q.transpose(1, 2).is_contiguous() else None)
        seen.add("fused" if storage.data_ptr() == k.untyped_storage().data_ptr() else None)
        seen.add("expanded" if k.stride(2) == 0 else None)
        seen.add("poison" if storage.isnan().any() else None)
        return right(q, k, v)

    assert attncheck.verify(fn, cases="strides/*", **SMALL).passed
    assert seen == {"transposed", "fused", "expanded", "poison", None}


def with_backward(change):
    """Attention whose gradient passes through change(dO, O)."""

    class Tap(torch.autograd.Function):
        @staticmethod
        def forward(ctx, o):
            ctx.o = o.clone()
            return ctx.o

        @staticmethod
        def backward(ctx, d_o):
            return change(d_o, ctx.o)

    return lambda q, k, v: Tap.apply(right(q, k, v))


def test_the_strides_of_do_count_too():
    assert failed_ids(with_backward(lambda d_o, o: as_if_contiguous(d_o)), cases="strides/*")


def test_a_function_may_raise_on_views_unless_they_were_asked_for():
    def fn(q, k, v):
        assert all(x.is_contiguous() for x in (q, k, v)), "contiguous, please"
        return right(q, k, v)

    report = attncheck.verify(fn, **SMALL)
    assert report.passed
    assert report.summary["unsupported"] == 0
    assert "arbitrary strides: declined, as it raised AssertionError" in last_lines(report)
    assert failed_ids(fn, features=["strides"])


def test_a_change_to_o_or_to_the_mask_fails():
    def zero(d_o, o):
        o.data.zero_()
        return d_o

    report = attncheck.verify(with_backward(zero), cases="x/bf16/d16/q9-k9/normal", **SMALL)
    assert report.failures[0].cause == "O: this output was changed by the backward pass"

    def inverts(q, k, v, attn_mask):
        scores = q.float() @ k.float().mT / 4
        return (
            scores.masked_fill(attn_mask.logical_not_(), -torch.inf).softmax(-1) @ v.float()
        ).to(q)

    report = attncheck.verify(inverts, cases="x/bf16/d16/q9-k9-br/normal", **SMALL)
    assert report.failures[0].cause == "attn_mask: this input was changed"


def test_a_wide_o_and_an_occasional_lse_are_mentioned():
    def fn(q, k, v, causal):
        o, lse = subjects.full(q.float(), k.float(), v.float(), causal=causal)
        return o if causal else (o, lse)

    report = attncheck.verify(fn, **SMALL)
    assert report.passed
    assert "O was torch.float32, which is wider than the inputs" in last_lines(report)
    assert "no LSE was returned, unlike in others" in last_lines(report)


@pytest.mark.parametrize("head_size", [64, 96])
def test_an_uncapped_backward_pass_has_one_verdict_and_is_told_the_cure(head_size):
    class Textbook(torch.autograd.Function):
        @staticmethod
        def forward(ctx, q, k, v, scale):
            scores = q @ k.mT * scale
            o = scores.softmax(-1) @ v
            ctx.saved = q, k, v, o.clone(), scores.logsumexp(-1, keepdim=True), scale
            return o

        @staticmethod
        def backward(ctx, d_o):
            q, k, v, o, lse, scale = ctx.saved
            p = (q * scale @ k.mT - lse).exp()
            d_s = p * (d_o @ v.mT - (d_o * o).sum(-1, keepdim=True)) * scale
            return d_s @ k, d_s.mT @ q, p.mT @ d_o, None

    def fn(q, k, v, softmax_scale):
        inputs = (x.transpose(1, 2).float() for x in (q, k, v))
        return Textbook.apply(*inputs, softmax_scale).transpose(1, 2).to(q)

    report = attncheck.verify(fn, cases="huge/*", head_sizes=[head_size])
    assert "The cure is to cap P at 1" in report.failures[0].cause


def test_a_decode_function_declares_its_limits_and_declines_nothing():
    @attncheck.declare(max_queries=1, group_sizes=[4, 8], causal_only=True, windows=[(300, 0)])
    def decode(q, k, v, window_size):
        assert q.shape[1] == 1
        assert q.shape[2] // k.shape[2] in (4, 8)
        assert window_size in ((-1, -1), (300, 0))
        return right(q, k, v, causal=True, window_size=window_size)

    report = attncheck.verify(decode, suite="ci", backward=False, **SMALL)
    assert report.passed, report
    assert report.summary["unsupported"] == 0
    assert {probe["what"]: probe["outcome"] for probe in report.data["probes"]} == {
        "Sq > 1": "refused",
        "another group size": "refused",
        "no mask": "right",
        "another window": "refused",
    }


@pytest.mark.parametrize(
    "options",
    [
        {"max_keys": 0},
        {"group_sizes": []},
        {"windows": "round"},
        {"causal_only": "up"},
        {"timeout": 0},
    ],
)
def test_a_bad_limit_is_refused_by_name(options):
    with pytest.raises(attncheck.InputError, match=next(iter(options))):
        attncheck.verify(subjects.full, **options)


def test_smoke_expects_only_the_commonest_head_sizes_unless_they_are_listed():
    def sizes(**options):
        return {id.split("/")[2] for id in attncheck.list_cases(subjects.full, **options)}

    assert sizes() == {"d64", "d128", "d128x96", "d192x128", "d64x512", "d576x512"}
    assert sizes(head_sizes=[24, 64, 72, 256]) == {"d24", "d64", "d72", "d256"}
