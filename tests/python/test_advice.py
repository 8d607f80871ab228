"""What a report says beyond its verdict must not mislead."""

import inspect

import pytest
import torch

import attncheck
import helpers

FP16 = {"dtypes": ["fp16"], "head_sizes": [128], "backward": False}


def attend(q, k, v, scale, scores=torch.matmul, mix=torch.matmul):
    k, v = (x.repeat_interleave(q.shape[2] // k.shape[2], 2) for x in (k, v))
    dtype = v.dtype
    q, k, v = (x.float().transpose(1, 2) for x in (q, k, v))
    return mix((scores(q, k.mT) * scale).softmax(-1), v).to(dtype).transpose(1, 2)


def in_fp16_steps(a, b):
    total = 0
    for part_a, part_b in zip(a.split(16, -1), b.split(16, -2), strict=True):
        total = (total + part_a @ part_b).half().float()
    return total


def prescaled(q, k, v):
    return attend(q * q.shape[-1] ** -0.5, k, v, 1)


def narrow_scores(q, k, v):
    return attend(q, k, v, q.shape[-1] ** -0.5, scores=lambda a, b: (a @ b).half().float())


def fp16_accumulators(q, k, v):
    return attend(q, k, v, q.shape[-1] ** -0.5, in_fp16_steps, in_fp16_steps)


def last_key_halved(q, k, v):
    return attend(q, k, torch.cat([v[:, :-1], v[:, -1:] / 2], 1), q.shape[-1] ** -0.5)


def scale_a_little_off(q, k, v):
    return attend(q, k, v, 1.002 * q.shape[-1] ** -0.5)


@pytest.mark.parametrize(
    ("fn", "advice"),
    [
        (prescaled, ("relaxed", "Q or K scaled in 16 bits")),
        (narrow_scores, ("eager", "scores and their gradients in 16 bits, as in eager attention")),
        (fp16_accumulators, ("half", "fp16 accumulators")),
        (last_key_halved, None),
        (scale_a_little_off, None),
    ],
)
def test_only_the_rounding_that_a_kernel_has_is_named(fn, advice):
    report = attncheck.verify(fn, suite="ci", cases=["[!p]*/normal", "[!p]*/sharp"], **FP16)
    assert report.verdict == "fail"
    diagnoses = [case.data["diagnosis"] for case in report.failures]
    named = {(d["accepted_under"], d["rounding"]) for d in diagnoses if "accepted_under" in d}
    assert named == ({advice} if advice else set()), str(report)
    last_lines = str(report).split("\nFAIL: ")[1]
    assert last_lines.count("are accepted under") == bool(advice)


@pytest.mark.parametrize("degenerate", ["q", "k", "v"])
def test_no_cause_is_named_on_inputs_that_many_faults_fit(degenerate):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 65, 2, 64).half()
    wrong = attend(q, k[:, :-1], v[:, :-1], 1 / 8)
    (cause,) = attncheck.check(q, k, v, o=wrong).cases[0].data["diagnosis"]["causes"]
    assert cause["name"] == "last-key-dropped"

    tensors = {"q": q, "k": k, "v": v}
    tensors[degenerate] = q * 0 if degenerate == "q" else v[:, :1].expand_as(v).clone()
    report = attncheck.check(*tensors.values(), o=attend(*tensors.values(), 1 / 8) * 64 / 65)
    assert report.verdict == "fail"
    assert report.cases[0].data["diagnosis"]["causes"] == []
    assert "many faults give the same numbers" in str(report)


PLANS = {}


def forgets_the_scale(q, k, v, softmax_scale):
    plan = PLANS.setdefault((q.shape, k.shape), {"scale": softmax_scale})
    return attend(q, k, v, plan["scale"])


CASES = ["own/fp16/d128/q40-k50/normal", "own/fp16/d128/q40-k50-scale0.2/normal"]


def test_a_result_that_depends_on_earlier_calls_in_this_process():
    report = attncheck.verify(forgets_the_scale, cases=CASES, **FP16)
    (failure,) = report.failures
    assert failure.data["diagnosis"]["depends_on_earlier_calls"]
    assert "depends on earlier calls" in str(report)

    report = attncheck.verify(last_key_halved, cases=CASES[0], **FP16)
    assert "depends on earlier calls" not in str(report)


def test_a_result_that_depends_on_earlier_calls_in_a_worker(tmp_path):
    sources = ["import torch", "PLANS = {}", *map(inspect.getsource, (attend, forgets_the_scale))]
    (tmp_path / "planned.py").write_text("\n".join(sources))
    run = ["run", "--kernel", f"{tmp_path}/planned.py:forgets_the_scale", "--jobs", 1]
    outcome = helpers.attncheck(*run, "--case", CASES[0], "--case", CASES[1], out=tmp_path / "out")
    assert [case["verdict"] for case in outcome.cases] == ["pass", "fail"]
    assert "depends on earlier calls" in outcome.out
    assert helpers.attncheck(*run, "--case", CASES[1]).status == 0
