"""attncheck check, on tensors as PyTorch's users dump them."""

import json
import shlex
import socket
import struct
import subprocess

import pytest
import torch
from safetensors.torch import save_file

from helpers import BUILD, assert_refused
from torch_attention import attend, narrow_inputs, run_pytorch


def heads_first(tensors):
    return {n: x.transpose(1, 2) if x.ndim == 4 else x for n, x in tensors.items()}


def offered(outcome):
    """The flags that a failure or a refusal names as passing."""
    return shlex.split(
        (outcome.out + outcome.err).split("if that is meant, pass ")[1].split("\n")[0]
    )


def test_it_says_how_it_read_the_file(judge):
    inputs = narrow_inputs(torch.bfloat16, kv_heads=2, value_size=5)
    outcome = judge(run_pytorch(inputs, is_causal=True, enable_gqa=True), "--causal", "top-left")
    sizes = "B=2, H=4, Hkv=2, Sq=9, Sk=13, D=8, Dv=5"
    assert f"read as (B, S, H, D): {sizes}; bf16; causal mask, top-left" in outcome.out


@pytest.mark.parametrize("keys", [20, 40, 70])
@pytest.mark.parametrize("with_lse", [False, True])
@pytest.mark.parametrize("causal", ["none", "top-left"])
def test_pytorchs_layout_is_named_together_with_its_mask(judge, causal, with_lse, keys):
    inputs = narrow_inputs(torch.float16, queries=40, keys=keys, size=32)
    tensors = heads_first(run_pytorch(inputs, is_causal=causal != "none"))
    if with_lse:
        tensors["lse"] = attend(inputs, causal=causal)["lse"].float()
    outcome = judge(tensors)
    assert outcome.status in (1, 2)
    assert offered(outcome) == ["--layout", "bhsd", *["--causal", causal] * (causal != "none")]
    assert judge(tensors, *offered(outcome)).status == 0


def test_many_differences_are_found_together(judge):
    inputs = narrow_inputs(torch.float16, queries=70, keys=40, size=16)
    truth = attend(inputs, causal="bottom-right", scale=1)
    lse = (truth["lse"] / torch.tensor(2.0).log()).float().nan_to_num(neginf=torch.inf)
    tensors = heads_first(inputs | {"o": truth["o"].half(), "lse": lse})
    words = offered(judge(tensors))
    assert " ".join(words) == (
        "--layout bhsd --causal bottom-right --scale 1 --lse-base 2 --empty-lse inf"
    )
    assert judge(tensors, *words).status == 0


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(("dtype", "name"), [(torch.bfloat16, "bf16"), (torch.float16, "fp16")])
def test_autocast_is_recognised(judge, dtype, name, backward):
    wide = heads_first(narrow_inputs(torch.float32, queries=40, keys=40, size=32))
    tensors = {n: wide[n].requires_grad_() for n in "qkv"}
    with torch.autocast("cpu", dtype):
        o = torch.nn.functional.scaled_dot_product_attention(*tensors.values(), is_causal=True)
    if backward:
        o.backward(wide["do"].to(dtype))
        tensors |= {f"d{n}": tensors[n].grad for n in "qkv"} | {"do": wide["do"].to(dtype)}
    tensors["o"] = o
    words = offered(judge(tensors))
    assert words[:6] == ["--layout", "bhsd", "--dtype", name, "--causal", "top-left"]
    assert judge(tensors, *words).status == 0


MASK = (torch.arange(40) % 3 > 0) ^ torch.eye(40, dtype=torch.bool)
ADDITIVE = torch.zeros(40, 40).masked_fill(~MASK, -torch.inf).half()


@pytest.mark.parametrize(
    ("used", "saved", "cure"),
    [
        (MASK, {"mask": ~MASK}, "the mask is inverted"),
        (MASK, {"mask": MASK.float()}, "1.0 is a visible key"),
        (MASK, {"attn_mask": MASK.float()}, "1.0 is a visible key"),
        (MASK, {"bias": (~MASK).float()}, "the mask is inverted"),
        (MASK.half(), {"mask": MASK}, "added to the scores as 0.0 and 1.0"),
        (ADDITIVE, {"mask": ADDITIVE}, "added to the scores, so name it 'bias'"),
    ],
)
def test_another_meaning_of_the_mask_is_named(judge, used, saved, cure):
    inputs = narrow_inputs(torch.float16, queries=40, keys=40, size=32)
    tensors = run_pytorch(inputs, attn_mask=used)
    outcome = judge(tensors | saved)
    assert outcome.status in (1, 2)
    assert cure in outcome.out + outcome.err
    outcome = judge(heads_first(tensors) | saved)
    assert cure in outcome.out + outcome.err
    assert offered(outcome) == ["--layout", "bhsd"]


def test_a_wrong_output_is_offered_no_reading(judge):
    tensors = heads_first(run_pytorch(narrow_inputs(torch.float16, queries=40, keys=40)))
    outcome = judge(tensors | {"dk": -tensors["dk"]})
    assert (outcome.status, outcome.causes()) == (1, set())
    assert "more heads than keys" in outcome.out


@pytest.mark.parametrize("heads", [1, 4])
def test_one_kv_head_does_not_pass_as_one_key(judge, heads):
    inputs = heads_first(narrow_inputs(torch.float16, queries=40, keys=40, heads=heads, kv_heads=1))
    tensors = inputs | {"o": inputs["v"].repeat(1, heads, 1, 1)}
    outcome = judge(tensors)
    assert outcome.status == 3
    assert "only one key" in outcome.case["detail"]
    assert judge(tensors, "--layout", "bhsd").status == 1
    assert judge(tensors, "--layout", "bshd").status == 0


def test_no_diagnosis_gives_the_verdict_alone(judge):
    tensors = run_pytorch(narrow_inputs(torch.float16), is_causal=True)
    assert judge(tensors).out.count("FAIL  input") == 1
    outcome = judge(tensors, "--no-diagnosis")
    assert (outcome.status, outcome.case["diagnosis"]) == (1, {"searched": False, "causes": []})


def test_the_verdict_is_printed_before_the_diagnosis(tmp_path):
    inputs = narrow_inputs(torch.float16, queries=40, keys=40)
    path = tmp_path / "a.safetensors"
    save_file(inputs | {"o": -inputs["v"]}, path)
    # Such a pair keeps each write apart, so the test does not depend on timing.
    ours, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, its:
        subprocess.run([BUILD / "attncheck", "check", path], stdout=its, check=False)
        assert b"FAIL  input" in ours.recv(1 << 16)
        its.close()
        assert b"cause not known" in ours.recv(1 << 16)


def test_too_much_work_is_refused_from_the_header_alone(check, tmp_path):
    size = 2**21 * 64 * 2
    header = {
        name: {"dtype": "F16", "shape": [1, 2**21, 1, 64], "data_offsets": [0, size]}
        for name in "qkvo"
    }
    text = json.dumps(header).encode()
    path = tmp_path / "a.safetensors"
    path.write_bytes(struct.pack("<Q", len(text)) + text)
    assert_refused(check(path), "B*H*Sq*Sk*D", "limit")
    assert_refused(check(path, "--rows", 32), "truncated")
