import sys

import pytest
import torch

import attncheck
from helpers import ROOT

sys.path.append(str(ROOT / "examples/python"))
import pytorch_flex
import pytorch_sdpa
import transformers_eager
import triton_attention

TYPES = ["fp16", "bf16", "fp32"]


def passing_families(report):
    return {case.data["family"] for case in report.cases if case.verdict == "pass"}


def test_the_triton_kernel_passes_and_is_said_to_be_emulated():
    report = attncheck.verify(triton_attention.attention, head_sizes=[64], device="emulator")
    assert report.passed, report
    assert report.data["device"]["kind"] == "emulator"
    assert all(case.data["kernels"] == ["forward", "backward"] for case in report.cases)


def test_pytorchs_math_back_end_passes():
    report, ran = pytorch_sdpa.check("math", dtypes=TYPES)
    assert (report.passed, ran) == (True, {"math"})
    assert {"mask", "bias", "dbias", "dropout"} <= passing_families(report)


def test_flex_attention_passes_with_score_functions_and_block_masks():
    report = pytorch_flex.check(dtypes=["bf16"], cases=["mask/*", "bias/*", "softcap/*", "alibi/*"])
    assert report.passed, report
    assert passing_families(report) == {"mask", "bias", "softcap", "alibi"}


@pytest.mark.parametrize(("model", "family"), [("gpt-oss", "dsinks"), ("deepseek", "value-size")])
def test_eager_attention_passes_in_float32_and_needs_its_profile_in_bf16(model, family):
    fn = transformers_eager.MODELS[model]
    report = attncheck.verify(fn, device="cpu", dtypes=["fp32"])
    assert report.passed, report
    assert family in passing_families(report)
    assert attncheck.verify(fn, device="cpu", dtypes=["bf16"], profile="eager").passed
    rounded = attncheck.verify(fn, device="cpu", dtypes=["bf16"], cases="values/*/one-hot")
    assert rounded.verdict == "fail"


def test_pytorchs_flash_back_end_fails_only_where_the_docs_say():
    report, ran = pytorch_sdpa.check("flash", dtypes=TYPES, suite="ci", profile="loose")
    assert ran == {"flash"}
    assert report.summary["pass"] > 800
    for case in report.failures:
        assert case.data["family"] == "huge" or case.data["problem"]["scale"] <= 0
        assert case.data["diagnosis"]["causes"] == []


@pytest.mark.parametrize("scale", [0.0, -1.0])
def test_its_defect_shows_without_attncheck(scale):
    x = torch.ones(1, 1, 2, 8)
    with torch.nn.attention.sdpa_kernel(pytorch_sdpa.BACKENDS["flash"]):
        o = torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True, scale=scale)
    assert o[0, 0, 0].isnan().all()  # the first row sees one key, so it should be that V
