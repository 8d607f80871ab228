import json
import os
import pty
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import BUILD, ROOT, assert_refused, attncheck

CASE = "tail/bf16/d64/q1-k129/low-scores"
HAS_GPU = Path("/dev/nvidiactl").exists()


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "Subcommands"),
        (["frobnicate"], "frobnicate"),
        (["run", "--suite", "huge"], "smoke|ci|full"),
        (["run", "--seed", "-1"], "--seed"),
        (["run", "--timeout", "nan"], "finite"),
        (["run", "--causal", "top-left"], "needs --input"),
        (["run", "--kernel", "mine.cu"], "mine.cu does not exist"),
        (["list", "--case", "nothing*"], "no case"),
        (["list", "--case", "x/fp16/d8/q1-k1-scaleinf/normal"], "scale must be a finite"),
        (["check", "absent.npz"], "does not exist"),
        (["check", "a.npz", "--window", "3"], "LEFT,RIGHT"),
        (["check", "a.npz", "--profile", "lax"], "strict"),
    ],
)
def test_bad_usage(arguments, phrase):
    assert_refused(attncheck(*arguments), phrase)


def test_gradcheck():
    outcome = attncheck("gradcheck", "--seed", "5")
    assert outcome.status == 0
    assert "masked-rows" in outcome.out


def test_list_names_the_cases_that_run(emulate):
    listed = attncheck("list").out.split()
    assert listed == attncheck("list", "--kernel", BUILD / "attncheck-fa2.so").out.split()
    assert listed == [case["id"] for case in emulate("--seed", "9").cases]


def test_an_empty_selection_is_bad_usage_and_leaves_no_old_report(emulate, tmp_path):
    assert emulate("--case", CASE).status == 0
    assert_refused(emulate("--case", "nothing*"), "no case")
    assert not (tmp_path / "out/report.json").exists()


def test_a_run_repeats_bit_for_bit_on_any_number_of_jobs(emulate):
    first = emulate("--case", "values/*", "--jobs", "1").report
    assert first == emulate("--case", "values/*", "--jobs", "3").report
    other = emulate("--case", "values/*", "--seed", "1").cases
    assert [case["tensors"] for case in other] != [case["tensors"] for case in first["cases"]]


def test_a_case_replays_alone(emulate, tmp_path):
    case = emulate("--case", "varlen/*", "--seed", "4").cases[1]
    assert attncheck(*shlex.split(case["replay"])[1:], out=tmp_path / "again").case == case


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_without_a_gpu(cuda_build, tmp_path):
    outcome = attncheck("run", "--case", CASE, out=tmp_path)
    assert outcome.report["device"]["kind"] == "emulator"
    assert "did not run on a GPU" in outcome.out

    # Not even a stand-in on the library path is taken for hardware.
    for env in ({}, {"LD_LIBRARY_PATH": str(BUILD / "emulator")}):
        outcome = attncheck("run", "--device", "cuda", out=tmp_path, env=env)
        assert outcome.status == 3
        assert "no GPU" in outcome.out


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
def test_on_a_gpu(cuda_build, tmp_path):
    outcome = attncheck("run", out=tmp_path)
    assert (outcome.status, outcome.report["device"]["kind"]) == (0, "cuda")


def test_a_build_without_nvcc_says_what_is_missing(tmp_path):
    shutil.copy(BUILD / "attncheck", tmp_path)
    outcome = attncheck("run", build=tmp_path, out=tmp_path)
    assert outcome.status == 3
    assert "nvcc" in outcome.out
    assert attncheck("list", build=tmp_path).status == 0


def test_progress_is_shown_on_a_terminal_only(emulate):
    assert emulate("--case", "alibi/*").err == ""
    screen, terminal = pty.openpty()
    command = [BUILD / "attncheck", "run", "--case", "alibi/*"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert "1/2 cases" in os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)


def test_each_glob_must_match_a_described_case(emulate):
    globs = ("--case", "*normal", "--case", "tial/*")
    assert_refused(emulate("--input", ROOT / "examples/shape.json", *globs), "'tial/*'")


def test_a_shape_description(emulate):
    outcome = emulate("--input", ROOT / "examples/shape.json")
    assert outcome.status == 0
    assert [case["id"] for case in outcome.cases] == [
        f"shape/bf16/d128/q100-k700-h8x2-br-w255,0/{pattern}"
        for pattern in ("normal", "low-scores")
    ]


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"heads": 6, "kv_heads": 4}, "not a multiple"),
        ({"cu_seqlens_q": [0, 3, 2], "cu_seqlens_k": [0, 1, 2]}, "falls from 3 to 2"),
        ({"scale": 1e60}, "scale must be a finite"),
        ({"seqlen": 4}, "unknown field 'seqlen'"),
        ({"keys": 4.5}, "'keys' must be a whole number"),
        ({"causal": True}, "'causal' must be a string"),
        ({"dtype": "fp8"}, "'dtype' must be"),
        ({"pattern": []}, "'pattern' is an empty list"),
        ({"queries": 2_000_000_000}, "limit"),
    ],
)
def test_a_bad_shape_description(emulate, tmp_path, change, phrase):
    path = tmp_path / "shape.json"
    path.write_text(json.dumps({"queries": 4, "keys": 4, "head_size": 8} | change))
    assert_refused(emulate("--input", path), phrase)
