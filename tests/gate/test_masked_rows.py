"""Left padding under a finite mask, as Hugging Face's models build it."""

import pytest
import torch

from torch_attention import narrow_inputs, run_pytorch

PADDING = 5
MASKS = [
    (torch.bfloat16, torch.finfo(torch.bfloat16).min),
    (torch.float32, torch.finfo(torch.float32).min),
    (torch.float16, torch.finfo(torch.float16).min),
    (torch.bfloat16, -1e9),
    (torch.float32, -1e6),
    (torch.bfloat16, -1e4),
]


def padded(dtype=MASKS[0][0], value=MASKS[0][1], padding_has_loss=False, backend="MATH"):
    inputs = narrow_inputs(dtype, queries=48, keys=48, size=32)
    if not padding_has_loss:
        inputs["do"][1, :PADDING] = 0
    visible = torch.ones(2, 1, 48, 48, dtype=torch.bool).tril()
    visible[1, ..., :PADDING] = False
    bias = torch.zeros(visible.shape, dtype=dtype).masked_fill(~visible, value)
    return run_pytorch(inputs, backend, attn_mask=bias) | {"bias": bias}


def spoiled(tensors, name, where, value):
    changed = tensors[name].clone()
    changed[where] = value
    return tensors | {name: changed}


@pytest.mark.parametrize(("dtype", "value"), MASKS)
def test_the_masked_rows_are_named_and_the_rest_is_judged(judge, dtype, value):
    tensors = padded(dtype, value)
    outcome = judge(tensors)
    assert outcome.status == 0, outcome.out
    assert "rows 0 to 4 of b1\n" in outcome.out
    assert judge(spoiled(tensors, "o", (1, slice(PADDING)), 0)).status == 0
    for name in ("o", "dq", "dk", "dv"):
        for row in (PADDING, *([] if name == "o" else [0])):
            wrong = spoiled(tensors, name, (1, row), 0.5)
            assert judge(wrong, "--no-diagnosis").status == 1, (name, row)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 100])
def test_what_no_average_of_v_gives_still_fails(judge, value):
    outcome = judge(spoiled(padded(), "o", (1, 2), value))
    assert outcome.status == 1
    assert "in wholly masked rows" in outcome.case["cause"]
    assert "accepted under" not in outcome.out


def test_a_loss_on_the_padding_leaves_dk_and_dv_undecided(judge):
    tensors = padded(padding_has_loss=True)
    outcome = judge(tensors)
    assert outcome.status == 3
    assert "dO is not zero in the wholly masked rows" in outcome.case["detail"]
    assert judge(spoiled(tensors, "dv", 1, 0)).status == 3
    assert judge(spoiled(tensors, "dv", (0, 7), 0)).status == 1
    assert judge(spoiled(tensors, "o", (1, 7), 0)).status == 1
    assert judge({n: x for n, x in tensors.items() if n not in ("dk", "dv")}).status == 0


def test_a_mild_mask_leaves_true_values_to_judge_such_gradients_by(judge):
    tensors = padded(*MASKS[2], padding_has_loss=True)
    assert judge(tensors).status == 0
    assert judge(spoiled(tensors, "dv", 1, 0)).status == 1


@pytest.mark.parametrize("rows", [[], ["--rows", 32]])
def test_a_padding_mask_of_keys_beside_a_causal_flag(judge, rows):
    tensors = padded()
    tensors["bias"] = tensors["bias"][:, :, -1:]
    assert judge(tensors, "--causal", "top-left", *rows).status == 0


@pytest.mark.parametrize("value", [-1e4, -1e9])
def test_a_file_with_no_other_rows_never_passes_zeros(judge, value):
    inputs = narrow_inputs(torch.float32)
    tensors = inputs | {"o": torch.zeros_like(inputs["q"]), "bias": torch.full((9, 13), value)}
    assert judge(tensors).status != 0
