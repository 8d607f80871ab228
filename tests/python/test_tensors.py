import ml_dtypes
import numpy as np
import pytest
import torch

import attncheck
from torch_attention import assert_agree, attend, narrow_inputs, random_inputs, run_pytorch


class Foreign:
    """A tensor of a library that attncheck has never heard of."""

    def __init__(self, tensor):
        self._tensor = tensor

    def __dlpack__(self, **options):
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._tensor.__dlpack_device__()


def read_only_numpy(tensor):
    array = tensor.float().numpy().astype(ml_dtypes.bfloat16)[:, ::-1].copy()[:, ::-1]
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert", [Foreign, read_only_numpy, lambda x: x.clone().requires_grad_()]
)
def test_any_tensor_gets_the_commands_result(judge, convert):
    tensors = run_pytorch(narrow_inputs(torch.bfloat16), is_causal=True)
    report = attncheck.assert_close(
        **{n: convert(x) for n, x in tensors.items()}, causal="top-left"
    )
    assert report.cases[0].data["tensors"] == judge(tensors, "--causal", "top-left").case["tensors"]


def test_a_wrong_or_undecided_result_raises():
    inputs = narrow_inputs(torch.float16)
    with pytest.raises(AssertionError, match="the causal mask has the other alignment"):
        attncheck.assert_close(**run_pytorch(inputs, is_causal=True), causal=True)
    with pytest.raises(AssertionError, match="UNDECIDED"):
        attncheck.assert_close(**run_pytorch(inputs | {"do": inputs["do"] * 2**-24}))


def test_a_lazily_negated_tensor_is_judged_by_its_values():
    tensors = run_pytorch(narrow_inputs(torch.float32))
    lazy = torch.complex(tensors["o"], tensors["o"]).conj().imag
    assert attncheck.check(**(tensors | {"o": lazy})).verdict == "fail"


def test_bad_arguments_are_named():
    q, k, v, _ = narrow_inputs(torch.float16).values()
    with pytest.raises(attncheck.InputError, match="no outputs"):
        attncheck.assert_close(q, k, v)
    with pytest.raises(attncheck.InputError, match="'dq' is None"):
        attncheck.assert_close(q, k, v, o=q, do=q, dq=q.grad)
    with pytest.raises(attncheck.InputError, match="'lse' is None"):
        attncheck.assert_close(q, k, v, o=q, lse=None)
    with pytest.raises(TypeError, match="'out'"):
        attncheck.assert_close(q, k, v, o=q, out=q)
    with pytest.raises(TypeError, match="'o' must be a tensor"):
        attncheck.assert_close(q, k, v, o="q")
    with pytest.raises(ValueError, match="tensor 'o' has shape"):
        attncheck.assert_close(q, k, v, o=k)
    with pytest.raises(ValueError, match="unsupported type"):
        attncheck.assert_close(q, k, v, o=q.to(torch.complex64))
    with pytest.raises(ValueError, match="none, bottom-right, top-left"):
        attncheck.reference(q, k, v, causal="yes")


def said(call, **given):
    try:
        text = str(call(**given))
    except attncheck.InputError as error:
        text = str(error)
    assert "--" not in text
    return text


def test_messages_name_keywords_and_not_flags():
    inputs = narrow_inputs(torch.bfloat16, queries=40, keys=70, size=48)
    causal = run_pytorch(inputs, is_causal=True)
    transposed = {name: x.transpose(1, 2) for name, x in causal.items()}
    wide = {name: x.float() for name, x in run_pytorch(inputs).items()}
    window = inputs | {"o": attend(inputs, window=(19, 4))["o"].bfloat16()}
    check = attncheck.check
    assert 'pass causal="top-left"' in said(check, **causal)
    assert 'pass layout="bhsd", causal="top-left"' in said(check, **transposed)
    assert 'dtype="bf16" or dtype="fp32"' in said(check, **wide)
    assert "window=(19, 4)" in said(check, **window, window=(20, 4))
    assert 'layout="bhsd"' in said(attncheck.reference, **{n: inputs[n][0] for n in "qkv"})

    inputs["k"] *= 8
    o = run_pytorch(inputs | {"q": inputs["q"] * 48**-0.5}, scale=1)["o"]
    assert 'accepted under profile="relaxed"' in said(check, **inputs, o=o)


def test_reference_agrees_with_pytorch_in_float64():
    inputs = {name: x.double() / 3 for name, x in random_inputs(kv_heads=2).items()}
    options = {"causal": "bottom-right", "window": (5, -1), "softcap": 2.0, "scale": 0.3}
    got = attncheck.reference(**inputs, **options)
    assert got.keys() == {"o", "lse", "dq", "dk", "dv"}
    assert_agree({name: torch.from_numpy(x) for name, x in got.items()}, attend(inputs, **options))


def test_reference_gives_bounds_that_hold_and_widen_with_the_profile():
    tensors = run_pytorch(narrow_inputs(torch.bfloat16))
    q, k, v = (tensors[name] for name in "qkv")
    strict = attncheck.reference(q, k, v, do=tensors["do"], bounds=True)
    assert (np.abs(tensors["dk"].double().numpy() - strict.dk) <= strict["dk_bound"]).all()
    assert (
        attncheck.reference(q, k, v, bounds=True, profile="relaxed").o_bound > strict.o_bound
    ).all()
