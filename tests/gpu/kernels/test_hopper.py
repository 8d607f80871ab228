"""The bundled Hopper kernel, and faults of the kinds that are reported in others."""

import shutil
import subprocess
import sys

import pytest

from helpers import BUILD, ROOT, assert_refused, attncheck


def test_the_ci_suite_passes_with_no_bank_conflict(emulate):
    outcome = emulate("--kernel", "fa3", "--suite", "ci")
    assert outcome.status == 0, outcome.out
    assert "sm_90a" in outcome.report["device"]["name"]
    passed = [case for case in outcome.cases if case["verdict"] == "pass"]
    assert len(passed) > max(1000, 0.98 * len(outcome.cases))
    assert len(outcome.report["counts"]) == 8
    assert {kernel["bank_conflicts"] for kernel in outcome.report["counts"].values()} == {0}


def test_warp_instructions_are_within_a_tenth_of_flash_attention_3(emulate):
    """The official kernel's count is from `examples/hopper/check.py fa3-causal` on this case."""
    counts = emulate("--kernel", "fa3", "--case", "x/bf16/d128/q2048-k2048-br/normal").report[
        "counts"
    ]
    assert 0 < sum(kernel["warp_instructions"] for kernel in counts.values()) <= 1.1 * 984_013


def test_fp8_keeps_all_of_o_over_131072_keys(emulate):
    outcome = emulate("--kernel", "fa3", "--case", "x/e4m3/d64/q1-k131072/flat")
    assert outcome.status == 0, outcome.out


def test_an_older_gpu_gives_no_verdict_and_a_newer_one_is_refused(emulate):
    outcome = emulate("--kernel", "fa3", "--arch", "sm_80", "--case", "x/fp16/d64/q8-k8/normal")
    assert outcome.status != 0
    assert "sm_80" in outcome.case.get("detail", "") + outcome.case.get("cause", "")
    assert_refused(attncheck("run", "--arch", "sm_100a"), "sm_90a", "sm_100a")


def test_every_mutant_of_its_synchronisation_is_caught_as_recorded(cuda_build):
    command = [sys.executable, ROOT / "scripts/mutate_hopper.py", BUILD]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines() if ".cuh:" in line]
    assert len(rows) >= 100
    recorded = (ROOT / "results/recorded/hopper-mutants.md").read_text()
    for kernel, change, line, *_ in rows:
        assert f"{kernel} | {change} | {line}" in recorded, "run: make record"


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    """The kernel as a first attempt at a cache might leave it."""
    folder = tmp_path_factory.mktemp("hopper") / "kernels"
    shutil.copytree(ROOT / "gpu/kernels", folder)
    fence = "fence_async_proxy();\n    sync_warpgroup(1"
    for file, old, new in [
        ("tiling.cuh", "sequence(call, b)", "sequence(call, b, std::true_type{})"),
        ("fa3.cu", "ATTNCHECK_LSE |", "ATTNCHECK_LSE | ATTNCHECK_USED_LENGTHS |"),
        ("forward.cuh", fence, f"if (work.tiles > 0) {fence}"),
    ]:
        source = (folder / "hopper" / file).read_text()
        assert source.count(old) == 1
        (folder / "hopper" / file).write_text(source.replace(old, new))
    words = ("run", "--kernel", folder / "hopper/fa3.cu", "--arch", "sm_90a", "--no-diagnosis")
    return lambda case: attncheck(
        *words,
        "--case",
        f"x/fp16/d64/{case}/normal",
        out=folder / "out",
        env={"XDG_CACHE_HOME": str(folder)},
    )


def test_rows_of_v_past_the_used_length_reach_o(cuda_build, serving):
    assert serving("q8-k256-used128").status == 0
    assert ("finite", "O") in serving("q8-k256-used100").failed_checks()


def test_an_empty_sequence_skips_the_only_fence_before_a_store(cuda_build, serving):
    (finding,) = serving("q8-k256-b2-used128,0").case["findings"]
    assert "with no fence.proxy.async" in finding["message"]
    assert [site["instruction"].split(".")[0] for site in finding["sites"]] == ["stmatrix", "cp"]
    assert all("forward.cuh:" in site["source"] for site in finding["sites"])
