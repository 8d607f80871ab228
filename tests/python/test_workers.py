"""attncheck run --kernel mine.py:attention."""

import pytest
import subjects

from attncheck import verify
from attncheck._device import Device
from helpers import ROOT, assert_refused, attncheck

SOURCE = f"""
import os, sys, time
sys.path += [{str(ROOT / "tests")!r}, {str(ROOT / "tests/python")!r}]
import attncheck, subjects

@attncheck.declare(dtypes=["bf16"], head_sizes=[16], features=["causal", "unequal_lengths"])
def attention(q, k, v, causal):
    print("chatter")
    if q.shape[1] == 5:
        os.abort()
    if q.shape[1] == 6:
        time.sleep(1000)
    return subjects.full(q, k, v, causal=causal)
"""


@pytest.fixture
def run(tmp_path):
    file = tmp_path / "my kernel.py"
    file.write_text(SOURCE)
    return lambda *arguments, name="attention", out="out": attncheck(
        "run", "--kernel", f"{file}:{name}", *arguments, out=tmp_path / out
    )


def test_a_function_passes_whole_and_in_shards(run, tmp_path):
    whole = run()
    assert whole.status == 0
    assert whole.report["subject"] == "attention"
    assert "chatter" in whole.err
    assert "chatter" not in whole.out
    for n in (1, 2):
        run("--shard", f"{n}/2", "--jobs", "1", out=str(n))
    merged = attncheck("report", tmp_path / "1", tmp_path / "2", out=tmp_path / "merged")
    assert merged.report == whole.report


def test_a_crash_or_a_hang_costs_one_case(run):
    cases = [word for n in (5, 6, 7) for word in ("--case", f"x/bf16/d16/q{n}-k9/normal")]
    crash, hang, fine = run(*cases, "--jobs", "1", "--timeout", "1").cases
    assert "crashed with signal 6" in crash["cause"]
    assert "no answer within" in hang["cause"]
    assert fine["verdict"] == "pass"


def test_a_function_that_cannot_be_loaded_is_bad_input(run, tmp_path):
    assert_refused(run(name="missing"), "does not define missing")
    assert_refused(run(name=""), "name the function too")
    assert_refused(run("--nvcc=-O3"), "not for a Python function")
    (tmp_path / "my kernel.py").write_text("1 / 0")
    assert_refused(run(), "ZeroDivisionError", "my kernel.py:1")


def test_after_a_sticky_cuda_error_the_later_cases_are_not_blamed(monkeypatch):
    calls = []

    def attention(q, k, v):
        calls.append(q.shape[1])
        if q.shape[1] == 6:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return subjects.full(q, k, v)

    monkeypatch.setattr(Device, "is_lost", lambda _: 6 in calls)
    cases = [f"x/bf16/d16/q{n}-k{n}/normal" for n in (5, 6, 7)]
    report = verify(attention, cases=cases, head_sizes=[16], backward=False)
    assert [case["verdict"] for case in report.data["cases"]] == ["pass", "fail", "undecided"]
    assert "starts a new one after each fault" in report.data["cases"][2]["detail"]
