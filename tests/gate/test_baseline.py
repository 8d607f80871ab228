"""--baseline, end to end. tests/results/baseline_test.cpp has each rule."""

import xml.etree.ElementTree as ET

import torch

from helpers import assert_refused, attncheck
from torch_attention import narrow_inputs, run_pytorch


def messages(outcome):
    return {regression["message"] for regression in outcome.report["baseline"]["regressions"]}


def test_known_failures_keep_their_verdict_and_the_status_is_0(plain, tmp_path):
    failures = plain("then", quirk="exit-once").report["summary"]["fail"]
    now = plain("now", "--baseline", tmp_path / "then", quirk="exit-once")
    assert (now.status, now.report["verdict"]) == (0, "fail")
    assert len(now.report["baseline"]["known"]) == now.report["summary"]["fail"] == failures > 0
    suites = ET.parse(tmp_path / "now/junit.xml").getroot()
    assert int(suites.find("testsuite").get("skipped")) >= failures
    assert set(suites.keys()) <= {"name", "time", "tests", "failures", "disabled", "errors"}

    mended = plain("now", "--baseline", tmp_path / "then")
    assert (mended.status, len(mended.report["baseline"]["fixed"])) == (0, failures)


def test_what_got_worse_is_named(plain, tmp_path):
    plain("then")
    baseline = ["--baseline", tmp_path / "then/report.json"]
    assert messages(plain("now", *baseline, quirk="exit-once")) == {
        "pass became fail",
        "undecided (no-bound) became fail",
    }
    assert messages(plain("now", *baseline, "--case", "tail/*")) == {"the case is gone"}
    looser = plain("now", *baseline, "--profile", "relaxed")
    assert (looser.status, looser.report["verdict"]) == (1, "pass")
    assert "loosened from strict to relaxed" in looser.out
    assert plain("now", *baseline, "--shard", "2/3").status == 0
    assert attncheck("report", tmp_path / "then", *baseline).status == 0


def test_another_device_is_no_regression(emulate, tmp_path):
    emulate("--sanitizer", "off")
    (tmp_path / "out").rename(tmp_path / "a100")
    assert (
        emulate("--sanitizer", "off", "--arch", "sm_90", "--baseline", tmp_path / "a100").status
        == 0
    )


def test_error_that_grew_inside_the_bound_is_a_regression(judge, tmp_path):
    inputs = narrow_inputs(torch.float32, queries=64, keys=64, size=64)
    tensors = {name: x for name, x in run_pytorch(inputs).items() if name in "qkvo"}
    coarse = tensors | {"o": tensors["o"].half().float()}
    judge(tensors, "--profile", "relaxed")
    (tmp_path / "out").rename(tmp_path / "then")
    outcome = judge(coarse, "--profile", "relaxed", "--baseline", tmp_path / "then")
    assert (outcome.status, outcome.report["verdict"]) == (1, "pass")
    assert "error of O grew" in outcome.out


def test_an_unfit_baseline_is_refused_before_the_run(plain, tmp_path):
    plain("then")
    plain("part", "--shard", "1/2")
    assert_refused(plain("now", "--baseline", tmp_path / "then", "--seed", 1), "seed 0")
    assert_refused(plain("now", "--baseline", tmp_path / "part"), "only shard 1/2")
    assert_refused(plain("now", "--baseline", tmp_path / "absent"), "no report at")
    assert_refused(plain("then", "--baseline", tmp_path / "then"), "would replace")
    assert (tmp_path / "then/report.json").exists()


def test_a_known_nan_does_not_hide_growth_in_the_other_elements(judge, tmp_path):
    tensors = run_pytorch(narrow_inputs(torch.float16))
    tensors["o"][0, 0, 0, 0] = torch.nan
    judge(tensors | {"o": tensors["o"] * 1.05})
    (tmp_path / "out").rename(tmp_path / "then")
    assert judge(tensors | {"o": tensors["o"] * 9}, "--baseline", tmp_path / "then").status == 1


def test_a_kernel_that_refuses_everything_does_not_pass_its_own_baseline(plain, tmp_path):
    plain("then", "--no-diagnosis", quirk="refuse")
    now = plain("now", "--no-diagnosis", "--baseline", tmp_path / "then", quirk="refuse")
    assert now.status == 3
    assert "no case shows" in now.out


def test_another_way_to_stop_is_not_the_known_one(plain, tmp_path):
    plain("then", "--no-diagnosis", quirk="refuse")
    now = plain("now", "--no-diagnosis", "--baseline", tmp_path / "then", quirk="exit")
    assert now.status == 1
    assert "stops in another way" in now.out
