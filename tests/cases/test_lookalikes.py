"""An output that was saved to be judged, and is not, leaves no pass."""

import pytest
import torch

from torch_attention import narrow_inputs, run_pytorch


@pytest.fixture(scope="module")
def tensors():
    return run_pytorch(narrow_inputs(torch.float16))


def without(tensors, *names):
    return {name: x for name, x in tensors.items() if name not in names}


@pytest.mark.parametrize(
    ("missing", "name"),
    [
        *(("dq", name) for name in ("dq_out", "myDq", "dQ2", "grads/q", "gq", "grad_input")),
        *(("dk", name) for name in ("triton_dk", "layer0.key.grad", "gradK")),
        ("dv", "vgrad"),
        ("o", "o_kernel"),
        ("o", "attention_output"),
    ],
)
def test_an_output_under_an_unknown_name(judge, tensors, missing, name):
    outcome = judge(without(tensors, missing) | {name: torch.zeros_like(tensors[missing])})
    assert outcome.status == 3
    assert f"'{name}' was not judged: name it '{missing}'" in outcome.out


def test_an_lse_under_an_unknown_name(judge, tensors):
    assert judge(tensors | {"lse_out": torch.zeros(2, 4, 9)}).status == 3


@pytest.mark.parametrize(("name", "alias"), [("o", "out"), ("o", "O"), ("dk", "k.grad")])
def test_a_second_copy_must_agree(judge, tensors, name, alias):
    right = tensors[name]
    assert judge(tensors | {alias: right.float()}).status == 0
    assert judge(tensors | {alias: right.transpose(1, 2)}).status == 0
    assert judge(tensors | {alias: -right}).status == 3
    assert judge(tensors | {alias: -right.transpose(1, 2)}).status == 3
    assert judge(tensors | {name: -right, alias: right}).status == 1


def test_harmless_tensors_change_nothing(judge, tensors):
    like_q = ("hidden_states", "q_rope", "o_ref", "do_scaled", "dq_bound", "q_proj.weight.grad")
    extra = {name: tensors["q"].clone() for name in like_q}
    extra |= {"grad_norm": torch.ones(1), "attn_output": torch.ones(2, 9, 32)}
    outcome = judge(without(tensors, "dq", "dk", "dv") | extra)
    assert outcome.status == 0
    assert "dQ is not in the file" in outcome.out
