"""attncheck bench, on a mock of a GPU. No time here is real."""

import json

import pytest

from helpers import MOCK_GPU, PLAIN, assert_refused, attncheck


@pytest.fixture
def bench(cuda_build, tmp_path):
    def run(case, *arguments, quirk=""):
        words = ["bench", "--repeats=4", "--case", case, *arguments, "--out", tmp_path]
        outcome = attncheck(*words, env=MOCK_GPU | {"QUIRK": quirk})
        if outcome.status != 2:
            outcome.report = json.loads((tmp_path / "bench.json").read_text())
        return outcome

    return run


def test_the_emulator_is_never_timed(cuda_build):
    assert_refused(attncheck("bench", "--device", "emulator"), "needs a GPU")
    outcome = attncheck("bench", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (outcome.status, outcome.out) == (3, "")
    assert "needs a GPU" in outcome.err


@pytest.mark.parametrize("layout", ["", "-bhsd"])
def test_each_pass_and_each_kernel_is_timed_on_the_whole_shape(bench, layout):
    outcome = bench(f"x/bf16/d32/q40-k600-b2-h6x3{layout}/normal")
    case = outcome.case
    assert (outcome.status, case["verdict"], case["splits"]) == (0, "pass", 2)
    forward, backward = case["forward"], case["backward"]
    assert (forward["runs"], forward["median_ms"], forward["p95_ms"]) == (4, 2, 2)
    assert forward["tflops"] == pytest.approx(4 * 2 * 6 * 40 * 600 * 32 / 2e-3 / 1e12)
    assert backward["tflops"] == pytest.approx(2.5 * forward["tflops"])
    assert forward["workspace_bytes"] == 2 * (2 * 6 * 40) * (32 + 2) * 4
    assert forward["launches"][0]["blocks"] == 2 * 6 * 2
    names = [
        launch["kernel"].split("_")[0] for launch in forward["launches"] + backward["launches"]
    ]
    assert names == ["fa2::forward", "fa2::merge", "fa2::prepare", "fa2::backward", "fa2::finish"]


@pytest.mark.parametrize(
    ("quirk", "status"),
    [("", 0), ("accumulates", 0), ("one-nan", 1), ("unwritten", 1), ("last-entry", 1)],
)
def test_only_right_numbers_get_a_time(bench, quirk, status):
    outcome = bench("x/fp32/d16/q32-k32-b2-h2-bhsd/normal", "--kernel", PLAIN, quirk=quirk)
    assert outcome.status == status
    assert ("forward" in outcome.case) == (status == 0)


def test_what_cannot_be_copied_is_refused(bench):
    assert_refused(bench("x/fp16/d32/q3,4-k3,4/normal"), "packed")


@pytest.mark.parametrize(("quirk", "alone"), [("", False), ("waits", True)])
def test_a_launcher_that_waits_for_the_device_has_only_its_kernels_timed(bench, quirk, alone):
    outcome = bench("x/fp32/d16/q32-k32-bhsd/normal", "--kernel", PLAIN, quirk=quirk)
    assert outcome.case["forward"]["kernels_alone"] == alone
    assert ("without the launcher's copies" in outcome.out) == alone


@pytest.mark.parametrize(("arch", "kernel"), [("sm_80", "fa2"), ("sm_90", "fa3")])
def test_the_gpu_decides_which_bundled_kernel_is_timed(cuda_build, arch, kernel):
    words = ("bench", "--repeats=3", "--case", "x/fp16/d64/q64-k64/normal")
    outcome = attncheck(*words, env=MOCK_GPU | {"MOCK_ARCHITECTURE": arch})
    assert (outcome.status, outcome.out.split()[0]) == (0, kernel)
