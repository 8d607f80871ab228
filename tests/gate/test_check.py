"""attncheck check, on outputs that PyTorch computed."""

import shlex

import pytest
import torch

from helpers import attncheck
from torch_attention import attend, narrow_inputs, run_pytorch


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_rounding_passes_and_the_other_alignment_fails(judge, dtype):
    tensors = run_pytorch(narrow_inputs(dtype, queries=70, keys=150, size=64), is_causal=True)
    outcome = judge(tensors, "--causal", "top-left")
    assert outcome.status == 0
    assert outcome.report["device"]["kind"] == "cpu"
    assert judge(tensors, "--causal", "bottom-right").status == 1
    assert judge(tensors, "--causal", "top-left", "--scale", "0.14").status == 1


def test_a_mask_a_bias_and_a_wider_v(judge):
    inputs = narrow_inputs(torch.float16, size=20, value_size=33)
    mask = torch.arange(13) < torch.tensor([9, 13]).view(2, 1, 1, 1)
    bias = torch.linspace(-2, 2, 9 * 13).view(9, 13).half()
    tensors = run_pytorch(inputs, attn_mask=torch.where(mask, bias, -torch.inf))
    assert judge(tensors | {"mask": mask, "bias": bias}).status == 0
    assert judge(tensors | {"mask": mask}).status == 1
    assert judge(tensors | {"bias": bias}).status == 1

    tensors["v"][0, 9:] = torch.nan  # unused slots of a cache
    assert judge(tensors | {"mask": mask, "bias": bias}).status == 0


@pytest.mark.parametrize("name", ["o", "dq", "dk", "dv"])
@pytest.mark.parametrize("value", [0, torch.nan])
def test_zeros_and_nans_never_pass(judge, name, value):
    tensors = run_pytorch(narrow_inputs(torch.bfloat16))
    outcome = judge(tensors | {name: torch.full_like(tensors[name], value)})
    assert outcome.status == 1
    assert outcome.case["cause"].lower().startswith(f"{name}:")


def test_a_gradient_that_underflows_is_undecided(judge):
    inputs = narrow_inputs(torch.float16)
    outcome = judge(run_pytorch(inputs | {"do": inputs["do"] * 2**-24}))
    assert outcome.status == 3
    assert outcome.case["reason"] == "blind"


def test_gradients_alone_can_be_judged(judge):
    tensors = run_pytorch(narrow_inputs(torch.float16))
    del tensors["o"]
    assert judge(tensors).status == 0


def test_lse_conventions(judge):
    inputs = narrow_inputs(torch.float16, queries=20)
    lse = attend(inputs, causal="bottom-right")["lse"].float()
    causal = ("--causal", "bottom-right")
    base_2 = inputs | {"lse": lse / torch.tensor(2.0).log()}
    plus_inf = inputs | {"lse": lse.nan_to_num(neginf=torch.inf)}
    assert judge(base_2, *causal).status == 1
    assert judge(base_2, *causal, "--lse-base", "2").status == 0
    assert judge(plus_inf, *causal).status == 1
    assert judge(plus_inf, *causal, "--empty-lse", "inf").status == 0


def test_the_replay_command_survives_an_awkward_name(judge):
    tensors = run_pytorch(narrow_inputs(torch.float16))
    outcome = judge(tensors, "--window", "-1,2", name="it's a $(file).safetensors")
    again = attncheck(*shlex.split(outcome.case["replay"])[1:])
    assert (outcome.status, outcome.out) == (1, again.out)


@pytest.mark.parametrize(("o", "status"), [(1, 0), (0.125, 1)])
def test_an_fp8_sum_that_stalls_over_a_long_row_is_told_so(judge, o, status):
    # An accumulator of 13 fraction bits stops at 2^14 equal terms, an eighth of these.
    keys = 131072
    tensors = {"q": torch.zeros(2, 32), "k": torch.ones(keys, 32), "v": torch.ones(keys, 32)}
    tensors = {name: x.to(torch.float8_e4m3fn) for name, x in tensors.items()}
    outcome = judge(tensors | {"o": torch.full((2, 32), o).bfloat16()})
    assert outcome.status == status
    assert ("never leaves the narrow accumulator" in " ".join(outcome.out.split())) == bool(status)
