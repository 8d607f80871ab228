"""attncheck plan."""

import json
import re
import subprocess

import pytest

from helpers import MOCK_GPU, ROOT, assert_refused, attncheck, nvcc_path


@pytest.fixture
def plan(tmp_path):
    def run(*arguments, device="a100", env=None):
        outcome = attncheck("plan", "--device", device, *arguments, "--out", tmp_path, env=env)
        assert outcome.status == 0, outcome.err
        assert "estimates" in outcome.out
        return json.loads((tmp_path / "plan.json").read_text())

    return run


@pytest.mark.parametrize(
    ("batch", "heads", "length", "blocks"),
    [(1, 8, 8192, [1024, 512, 256]), (8, 32, 2048, [8192, 4096, 2048])],
)
def test_the_worked_thread_blocks(plan, batch, heads, length, blocks):
    result = plan("--batch", batch, "--heads", heads, "--length", length)
    assert {t["tile"]: t["blocks"] for t in result["tiles"]} == dict(
        zip([64, 128, 256], blocks, strict=True)
    )
    assert result["blocks_by_head"] == batch * heads
    assert result["tiles"][0]["waves"] == pytest.approx(blocks[0] / 108)
    assert not result["split_k"]["pays"]


def test_the_gain_of_a_step(plan):
    assert plan("--length", 1)["step"]["gain"] == pytest.approx(1.25)
    step = plan("--length", 1, "--share", 0.5, "--speedup", 4)["step"]
    assert (step["gain"], step["ceiling"]) == pytest.approx((1.6, 2))


def test_tail_waste_and_split_k(plan):
    result = plan("--queries", 96, "--keys", 9000, device="H100")
    assert [t["tail_waste"] for t in result["tiles"]] == [0.25, 0.25, 0.625]
    assert (result["device"]["multiprocessors"], result["split_k"]["pays"]) == (132, True)
    assert not plan("--length", 96)["split_k"]["pays"]


def test_the_launches_are_those_of_a_run(plan, emulate):
    case = emulate("--case", "x/fp16/d128/q70-k600/normal", "--arch", "sm_86").case
    result = plan("--queries", 70, "--keys", 600, device="a40")
    assert [launch["kernel"] for launch in result["launches"]] == case["kernels"]
    assert result["splits"] == case["splits"]
    # Q, K and V tiles of 128, 64 and 64 rows of 272 bytes, of which 100 KiB hold one set.
    forward = result["launches"][0]
    assert (forward["shared_bytes"], forward["blocks_per_multiprocessor"]) == (256 * 272, 1)


def test_registers_are_those_that_ptxas_reports(cuda_build, plan, tmp_path):
    flags = [
        "-arch=compute_80",
        "-code=sm_90",
        "-lineinfo",
        "-O3",
        "-DFA2_HEAD_SIZES=32",
        "-DFA2_GENERAL=false",
        "-Xptxas=-v",
    ]
    command = [nvcc_path(), *flags, f"-I{ROOT}/include", "-cubin", ROOT / "gpu/kernels/fa2.cu"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    used = int(re.search(r"forward_kernelI6__half.*?Used (\d+) registers", log, re.DOTALL)[1])
    forward = plan("--length", 64, "--head-size", 32, device="h100")["launches"][0]
    assert (forward["registers"], forward["limited_by"]) == (used, "registers")
    assert forward["blocks_per_multiprocessor"] == 65536 // (128 * -(-used // 8) * 8)


def test_the_device_that_is_present_is_asked(cuda_build, plan):
    result = plan("--length", 256, device="cuda", env=MOCK_GPU)
    assert result["device"]["name"].endswith("(sm_80)")
    assert result["launches"] == plan("--length", 256)["launches"]


def test_a_shape_that_the_kernel_does_not_take_still_has_its_tiles(plan):
    result = plan("--length", 256, "--head-size", 300)
    assert (len(result["tiles"]), result["launches"]) == (3, [])


@pytest.mark.parametrize(
    "arguments",
    [
        ["--keys=0"],
        ["--heads=3", "--kv-heads=2"],
        ["--share=1.5"],
        ["--device=tpu"],
        ["--batch=-1"],
    ],
)
def test_bad_options_are_refused(arguments):
    assert_refused(attncheck("plan", "--length=8", *arguments), arguments[0].split("=")[0])
