"""attncheck check, where the worst-case bound is slack. PyTorch computes every output."""

import shlex

import pytest
import torch

from torch_attention import attend, flags, narrow_inputs, run_pytorch

PROFILES = ["strict", "relaxed", "loose", "half"]


def one_head(dtype=torch.bfloat16, queries=128, keys=1024, size=64):
    return narrow_inputs(dtype, queries=queries, keys=keys, heads=1, kv_heads=1, size=size, batch=1)


def only(tensors, *outputs):
    return {name: tensors[name] for name in ("q", "k", "v", "do", *outputs)}


def tensor(outcome, name):
    return next(found for found in outcome.case["tensors"] if found["name"] == name)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("keys", [1024, 8192])
def test_a_scale_that_is_one_percent_off_does_not_pass(judge, profile, keys):
    inputs = one_head(keys=keys)
    assert judge(run_pytorch(inputs), "--profile", profile).status == 0

    outcome = judge(only(run_pytorch(inputs, scale=1.01 / 8), "o"), "--profile", profile)
    assert outcome.status != 0
    (cause,) = outcome.case["diagnosis"]["causes"]
    assert float(cause["options"].removeprefix("--scale ")) == pytest.approx(1.01 / 8, rel=2e-3)


def test_one_wrong_head_is_not_averaged_away(judge):
    inputs = narrow_inputs(
        torch.bfloat16, queries=64, keys=4096, heads=24, kv_heads=24, size=64, batch=1
    )
    tensors = only(run_pytorch(inputs), "o")
    tensors["o"][:, :, 5] = run_pytorch(inputs, scale=1.01 / 8)["o"][:, :, 5]
    outcome = judge(tensors)
    assert outcome.status != 0
    models = tensor(outcome, "o")["models"]
    assert models["rms_z"] < 2 * models["models_rms_z"]
    assert models["excess"] > 1


@pytest.mark.parametrize(
    ("profile", "dtype"), [*((p, torch.bfloat16) for p in PROFILES), ("half", torch.float16)]
)
@pytest.mark.parametrize(("queries", "keys"), [(1024, 1024), (16, 100_000), (100_000, 16)])
def test_a_zero_gradient_never_passes_and_a_right_one_does(judge, profile, dtype, queries, keys):
    inputs = one_head(dtype, queries, keys, size=16)
    if dtype == torch.float16 and keys > queries:
        inputs["do"] *= 256  # a loss scale, as training has
    tensors = run_pytorch(inputs)
    assert judge(tensors, "--profile", profile).status == 0

    zeroed = {name: torch.zeros_like(tensors[name]) for name in ("dq", "dk", "dv")}
    outcome = judge(tensors | zeroed, "--profile", profile)
    assert outcome.status != 0
    assert "wrong: dQ, dK, dV only" in outcome.out


def test_the_models_settle_a_tensor_that_the_bound_is_blind_to(judge):
    outcome = judge(run_pytorch(one_head(queries=1024)), "--profile", "loose")
    dk = tensor(outcome, "dk")
    assert dk["sighted_rows"] < dk["nonzero_rows"] / 100
    assert (outcome.status, dk["sight"]) == (0, "sighted")


def test_the_error_that_is_said_to_be_visible_is(judge):
    tensors = run_pytorch(one_head(queries=64, keys=4096))
    outcome = judge(tensors)
    assert outcome.out.count("smallest error visible") == 4
    for name in ("o", "dq", "dk", "dv"):
        resolution = tensor(outcome, name)["resolution"]
        assert resolution < 0.02 < tensor(outcome, name)["element_resolution"]
        shrunk = tensors[name].float() * (1 - 1.1 * resolution)
        assert judge(only(tensors, name) | {name: shrunk}).status != 0


def test_pytorchs_flash_back_end_needs_loose_and_is_told_so(judge):
    tensors = run_pytorch(one_head(queries=32768, keys=64), backend="FLASH_ATTENTION")
    outcome = judge(tensors)
    assert outcome.status != 0
    assert outcome.case["diagnosis"]["accepted_under"] == "loose"
    assert "gradients summed in 16 bits" in outcome.out
    assert judge(tensors, "--profile", "loose").report["verdict"] == "pass"


def test_a_q_that_is_scaled_first_needs_relaxed(judge):
    inputs = one_head(keys=128, size=48)
    inputs["k"] *= 8
    scaled = inputs | {"q": inputs["q"] * 48**-0.5}
    tensors = inputs | {"o": run_pytorch(scaled, scale=1)["o"]}
    outcome = judge(tensors)
    assert (outcome.status, outcome.case["diagnosis"]["accepted_under"]) == (1, "relaxed")
    outcome = judge(tensors, "--profile", "relaxed")
    assert (outcome.status, outcome.report["profile"]) == (0, "relaxed")


@pytest.mark.parametrize(
    ("computed", "declared", "cause"),
    [
        ({"causal": "top-left"}, {"causal": "bottom-right"}, "other-alignment"),
        ({"causal": "top-left"}, {}, "always-top-left"),
        ({}, {"causal": "bottom-right"}, "causal-ignored"),
        ({"scale": 1}, {}, "wrong-scale"),
        ({"window": (19, 4)}, {"window": (20, 4)}, "window-one-fewer"),
        ({"window": (20, 5)}, {"window": (20, 4)}, "window-right-one-more"),
    ],
)
def test_the_options_that_are_offered_make_the_file_pass(judge, computed, declared, cause):
    inputs = narrow_inputs(torch.float16, queries=40, keys=70, size=32)
    tensors = inputs | {"o": attend(inputs, **computed)["o"].half()}
    outcome = judge(tensors, *flags(declared))
    (found,) = outcome.case["diagnosis"]["causes"]
    assert found["name"] == cause
    assert found["description"] in outcome.case["cause"]
    assert judge(tensors, *shlex.split(found["options"])).status == 0


def test_the_other_layout_and_the_other_base_are_recognised(judge):
    inputs = narrow_inputs(torch.float16, queries=40, keys=40, size=32)
    transposed = {name: x.transpose(1, 2) for name, x in run_pytorch(inputs).items()}
    assert "pass --layout bhsd" in judge(transposed).out
    lse = attend(inputs)["lse"].float() / torch.tensor(2.0).log()
    assert "pass --lse-base 2" in judge(inputs | {"lse": lse}).out


def test_the_other_head_mapping_is_recognised(judge):
    inputs = narrow_inputs(torch.bfloat16, queries=40, keys=70, heads=6, kv_heads=2, size=32)
    tiled = inputs | {name: inputs[name].repeat(1, 1, 3, 1) for name in "kv"}
    assert judge(inputs | {"o": run_pytorch(tiled)["o"]}).causes() == {"kv-head-modulo"}


def test_an_unmasked_tail_is_recognised(judge):
    inputs = narrow_inputs(torch.float16, queries=40, keys=70, size=32)
    pad = torch.nn.ConstantPad3d((0, 0, 0, 0, 0, 96 - 70), 0)
    padded = inputs | {name: pad(inputs[name]) for name in "kv"}
    assert judge(inputs | {"o": run_pytorch(padded)["o"]}).causes() == {"tail-scored-zero"}


@pytest.mark.parametrize("spoil", [torch.zeros_like, torch.neg, lambda x: x.roll(1, 1)])
def test_what_nothing_reproduces_gets_no_cause(judge, spoil):
    tensors = run_pytorch(narrow_inputs(torch.float16, queries=40, keys=70, size=32))
    for name in ("o", "dk"):
        outcome = judge(tensors | {name: spoil(tensors[name])})
        assert (outcome.status, outcome.causes()) == (1, set())
        assert "cause not known" in outcome.out


@pytest.mark.parametrize("profile", ["strict", "loose"])
def test_a_wrong_scale_shows_in_a_decoding_step(judge, profile):
    inputs = narrow_inputs(torch.bfloat16, queries=1, keys=1024, heads=8, kv_heads=8, size=128)
    assert judge(run_pytorch(inputs), "--profile", profile).status == 0
    wrong = run_pytorch(inputs, scale=1.01 * 128**-0.5)
    assert judge(only(wrong, "o"), "--profile", profile).status != 0


def test_one_zeroed_head_keeps_a_blind_tensor_from_being_settled(judge):
    inputs = narrow_inputs(torch.bfloat16, queries=1, keys=131_072, heads=32, kv_heads=1, batch=1)
    tensors = only(run_pytorch(inputs, enable_gqa=True), "dq")
    tensors["dq"][:, :, 3] = 0
    assert judge(tensors, "--profile", "loose").status != 0


def test_no_scale_is_fitted_to_one_number(judge):
    inputs = one_head(queries=1, keys=100)
    outcome = judge(inputs | {"lse": attend(inputs)["lse"].float() - 0.1})
    assert (outcome.status, outcome.causes()) == (1, set())
