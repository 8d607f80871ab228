import json
import sys

import pytest
import subjects
import torch

import attncheck
from helpers import SCHEMA

FEW = {"cases": "basic/*"}


def test_a_right_function_passes_with_every_keyword(tmp_path):
    report = attncheck.verify(subjects.full, out=tmp_path)
    assert (report.passed, bool(report), report.failures) == (True, True, [])
    assert {"window", "softcap", "alibi", "heads"} <= {case.data["family"] for case in report.cases}
    trained = [case for case in report.cases if case.data["family"] != "latent"]
    assert {len(case.data["tensors"]) for case in trained} == {5}
    assert str(report).startswith("full on the CPU; suite smoke")
    SCHEMA.validate(json.loads((tmp_path / "report.json").read_text()))


def test_what_it_does_not_name_is_not_tried():
    report = attncheck.verify(subjects.plain, dtypes=[torch.bfloat16])
    assert report.passed
    assert {"bottom-right causal", "any scale", "grouped heads", "LSE"} <= set(report.not_tried)


def test_a_failure_has_a_cause_and_a_replay(tmp_path):
    report = attncheck.verify(subjects.top_left, cases="causal/*", seed=3, out=tmp_path)
    assert not report
    failure = report.failures[-1]
    assert "the causal mask has the other alignment" in failure.cause
    again = eval(failure.replay, {"attncheck": attncheck, "top_left": subjects.top_left})
    assert again.failures[0].data["findings"] == failure.data["findings"]
    assert list((tmp_path / "failures").iterdir())


def test_a_module_is_read_by_its_forward_and_a_wrong_shape_is_not_taken_for_a_limit():
    class Attention(torch.nn.Module):
        def forward(self, q, k, v, causal):
            return subjects.full(q, k, v, causal=causal)[0][:, :, : k.shape[2]]

    report = attncheck.verify(Attention(), cases="heads/*")
    assert "O has shape" in report.failures[0].cause


def test_an_opaque_signature_needs_features():
    def opaque(*arguments, **keywords):
        assert keywords.keys() == {"causal"}
        return subjects.full(*arguments, **keywords)

    for fn in (opaque, torch.nn.functional.scaled_dot_product_attention):
        with pytest.raises(ValueError, match="features="):
            attncheck.verify(fn)
    assert attncheck.verify(opaque, features=["causal"], **FEW).passed
    with pytest.raises(ValueError, match="no feature 'dropout'"):
        attncheck.verify(opaque, features=["dropout"])


def test_pytorchs_own_function_is_called_in_its_style():
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH), torch.no_grad():
        report = attncheck.verify(torch.nn.functional.scaled_dot_product_attention, style="sdpa")
    assert report.passed
    assert not {"top-left causal", "windows", "grouped heads"} & set(report.not_tried)


def misbehaving(action):
    def fn(q, k, v):
        o = subjects.plain(q, k, v)
        return action(q, o) if q.dtype == torch.bfloat16 else o

    return fn


@pytest.mark.parametrize(
    ("action", "phrase"),
    [
        (lambda q, o: 1 / 0, "it raised ZeroDivisionError: division by zero (test_verify.py:"),
        (lambda q, o: sys.exit(0), "SystemExit"),
        (lambda q, o: None, "O must be a floating-point tensor, not NoneType"),
        (lambda q, o: o.transpose(1, 2), "O has shape"),
        (lambda q, o: (o, o), "LSE has shape"),
        (lambda q, o: o * torch.nan, "not finite"),
        (lambda q, o: (q.data.zero_(), o)[1], "Q: this input was changed"),
        (lambda q, o: o.detach() + 0 * q, "dQ:"),
    ],
)
def test_misbehaviour_fails_its_own_cases(action, phrase):
    report = attncheck.verify(misbehaving(action), features=[], **FEW)
    for case in report.cases:
        assert case.verdict == ("fail" if "/bf16/" in case.id else "pass")
    assert phrase in report.failures[0].cause


def raising(error):
    def action(*_):
        raise error

    return action


def test_not_implemented_is_unsupported_but_is_no_evidence():
    report = attncheck.verify(misbehaving(raising(NotImplementedError("no bf16"))), **FEW)
    assert report.passed
    assert report.summary["unsupported"] == report.summary["pass"] > 0
    assert "bf16" in report.not_tried
    assert attncheck.verify(raising(NotImplementedError()), **FEW).verdict == "undecided"


def test_an_interrupt_stops_the_run():
    with pytest.raises(KeyboardInterrupt):
        attncheck.verify(misbehaving(raising(KeyboardInterrupt())), features=[])


def test_a_missing_gradient_is_no_pass_unless_it_is_declared():
    def forward_only(q, k, v):
        return subjects.plain(q, k, v).detach()

    report = attncheck.verify(forward_only, **FEW)
    assert report.verdict == "undecided"
    assert "backward=False" in str(report)
    assert attncheck.verify(forward_only, backward=False, **FEW).passed


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"suite": "nightly"}, "smoke, ci, full"),
        ({"profile": "lax"}, "strict, relaxed"),
        ({"dtypes": ["fp8"]}, "fp16, bf16, fp32"),
        ({"dtypes": []}, "empty"),
        ({"head_sizes": [0]}, "head size"),
        ({"cases": "nothing*"}, "no case"),
        ({"cases": []}, "nothing would be checked"),
        ({"seed": -1}, "seed cannot be -1"),
    ],
)
def test_bad_options_are_refused(options, phrase):
    with pytest.raises(attncheck.InputError, match=phrase):
        attncheck.verify(subjects.plain, **options)


def test_a_feature_that_the_core_does_not_know_is_an_error(monkeypatch):
    monkeypatch.setattr(attncheck._subject, "_features", lambda *_: ["windows"])
    with pytest.raises(attncheck.InputError, match=r"a feature must be one of .*, not 'windows'"):
        attncheck.list_cases(subjects.top_left)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_the_function_gets_cuda_tensors():
    report = attncheck.verify(subjects.plain, **FEW)
    assert (report.passed, report.data["device"]["kind"]) == (True, "cuda")


def test_a_failure_is_not_shrunk_into_another_exception():
    def fn(q, k, v):
        assert q.shape[-1] == 64
        raise IndexError("the real fault")

    report = attncheck.verify(fn, cases="x/fp16/d64/q9-k9/normal")
    assert "x/fp16/d64/q1-k1/normal" in str(report)


@pytest.mark.parametrize(("rounds_q", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_float32_q_may_stand_beside_16_bit_keys_and_values(rounds_q, verdict):
    seen = set()

    def attention(q, k, v):
        seen.add((q.dtype, k.dtype, v.dtype))
        q = q.to(k.dtype).float() if rounds_q else q
        return subjects.full(q, k.float(), v.float())

    options = {"kv_dtypes": ["fp16"], "cases": ["x/fp32+fp16/d32/q64-k64/normal"]}
    report = attncheck.verify(attention, head_sizes=[32], **options)
    assert report.verdict == verdict
    assert (torch.float32, torch.half, torch.half) in seen
    relaxed = attncheck.verify(attention, head_sizes=[32], profile="relaxed", **options)
    assert relaxed.verdict == "pass"
