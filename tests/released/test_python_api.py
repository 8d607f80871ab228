"""A program that uses every name and keyword of the released Python package."""

import math

import numpy as np
import pytest
import torch

import attncheck
from torch_attention import position_bias

CONVENTIONS = {"lse_base": 2, "empty_lse": math.inf, "alibi_lse": "distance"}
PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry one(.param .u64 to) {
  .reg .b64 %d; ld.param.u64 %d, [to]; st.global.f32 [%d], 0f3F800000; ret;
}"""


def attend(q, k, v, scale, causal, window, softcap, slopes, bias=0):
    """On (B, H, S, D) in float64. Returns O, and LSE in base 2."""
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q.double() @ k.double().mT * scale
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    scores = scores + position_bias(q.shape[2], k.shape[2], causal, window, slopes) + bias
    return scores.softmax(-1) @ v.double(), scores.logsumexp(-1) / math.log(2)


def test_every_keyword_of_check_assert_close_and_reference():
    torch.manual_seed(0)
    q, k, v, do = torch.randn(4, 2, 3, 40, 16).half().double()
    slopes, bias = torch.tensor([0.5, 0.25, 0.125]), torch.randn(40, 40)
    mask = (torch.rand(40, 40) < 0.8) | torch.eye(40, dtype=torch.bool)
    leaves = [x.clone().requires_grad_() for x in (q, k, v)]
    hidden = bias.masked_fill(~mask, -math.inf)
    o, lse = attend(*leaves, 0.3, "top-left", (9, 0), 4.0, slopes, hidden)
    dq, dk, dv = torch.autograd.grad(o, leaves, do)
    outputs = {"o": o, "lse": lse, "dq": dq, "dk": dk, "dv": dv}
    problem = CONVENTIONS | {"do": do, "mask": mask, "bias": bias, "alibi_slopes": slopes}
    problem |= {"layout": "bhsd", "causal": "top-left", "scale": 0.3, "window": (9, 0)}
    problem |= {"softcap": 4.0, "dtype": torch.float16, "profile": "relaxed"}

    report = attncheck.assert_close(q, k, v, **outputs, **problem)
    assert [t["name"] for t in report.cases[0].data["tensors"]] == list(outputs)
    assert attncheck.check(q, k, v, o=-o, **problem).verdict == "fail"
    truth = attncheck.reference(q, k, v, bounds=True, **problem)
    assert isinstance(truth, attncheck.Reference)
    for name, expected in outputs.items():
        np.testing.assert_allclose(truth[name], expected.detach(), atol=1e-9)
        assert getattr(truth, f"{name}_bound").shape == expected.shape


def test_the_keywords_of_a_packed_batch():
    q = k = np.zeros((2, 1, 8), "f2")
    v = np.arange(16, dtype="f2").reshape(2, 1, 8)
    truth = attncheck.reference(
        q, k, v, cu_seqlens_q=[0, 1, 2], cu_seqlens_k=[0, 1, 2], causal=True
    )
    np.testing.assert_array_equal(truth.o, v)


def flash(q, k, v, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic):
    mask = "bottom-right" if causal else "none"
    heads_first = (x.transpose(1, 2) for x in (q, k, v))
    o, lse = attend(*heads_first, softmax_scale, mask, window_size, softcap, alibi_slopes)
    return o.transpose(1, 2).to(q.dtype), lse.float()


def sdpa(q, k, v, attn_mask, is_causal, scale, enable_gqa):
    return torch.nn.functional.scaled_dot_product_attention(
        *(x.double() for x in (q, k, v)),
        attn_mask,
        0,
        is_causal,
        scale=scale,
        enable_gqa=enable_gqa,
    ).to(q.dtype)


@pytest.mark.parametrize(
    ("fn", "style", "keywords", "shapes"),
    [
        (
            flash,
            "flash",
            "softmax_scale causal window_size softcap alibi_slopes deterministic grouped_heads",
            ["q16-k32-h4x2-br-w5,x-scale0.2-cap3-alibi-det"],
        ),
        (
            sdpa,
            "sdpa",
            "scale is_causal attn_mask enable_gqa",
            ["q16-k32-h4x2-br-w5,x-scale0.2", "q16-k32-tl"],
        ),
    ],
)
def test_every_keyword_of_verify(fn, style, keywords, shapes, tmp_path):
    ids = [f"x/bf16/d16/{shape}/normal" for shape in shapes]
    options = CONVENTIONS | {"suite": "ci", "profile": "relaxed", "cases": ids, "seed": 5}
    options |= {"style": style, "features": [*keywords.split(), "unequal_lengths"]}
    options |= {"dtypes": ["bf16"], "head_sizes": [16], "length_multiple": 16, "backward": True}
    options |= {"device": "cpu", "out": tmp_path}
    assert attncheck.list_cases(fn, **options) == ids
    assert callable(attncheck.as_test(fn, **options))

    report = attncheck.verify(fn, **options)
    assert isinstance(report, attncheck.Report)
    assert (report.passed, report.verdict, report.failures) == (True, "pass", [])
    assert report.summary["pass"] == len(ids)
    assert "packed batches" in report.not_tried
    assert (report.data["seed"], report.data["profile"]) == (5, "relaxed")
    assert report.write(tmp_path / "again").read_text() == (tmp_path / "report.json").read_text()
    case = report.cases[0]
    assert isinstance(case, attncheck.CaseResult)
    assert (case.id, case.verdict, case.cause, case.detail) == (ids[0], "pass", None, None)
    assert case.replay.startswith("attncheck.verify(")


def test_every_keyword_of_the_emulator():
    module = attncheck.emulator.Module(ptx=PTX)
    to = np.zeros(1, "f4")
    module.launch(
        kernel="one",
        grid=1,
        block=1,
        arguments=[to],
        shared_bytes=8,
        seed=1,
        timeout=9,
        sanitize=True,
    )
    assert (module.kernels, to[0]) == (["one"], 1)
    assert issubclass(attncheck.emulator.KernelFault, RuntimeError)
    assert issubclass(attncheck.emulator.Unmodelled, RuntimeError)
    assert issubclass(attncheck.InputError, ValueError)
    assert attncheck.__version__[0].isdigit()
