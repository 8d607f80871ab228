"""The folder for a GPU machine, on a mock of a GPU. No time here is real."""

import json
import os
import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from helpers import MOCK_GPU, ROOT

CASE = "x/fp16/d64/q64-k64-h2-br/normal"


@pytest.fixture(scope="module")
def bundle(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run([sys.executable, ROOT / "scripts/bundle.py", wheel, folder], check=True)
    return folder


def gpu_check(bundle, out, env):
    command = [sys.executable, bundle / "gpu_check.py", out, "--suite=smoke", "--case", CASE]
    return subprocess.run(
        command, env=os.environ | env | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )


def test_the_package_in_it_needs_no_registry(bundle):
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    program = "import attncheck._core as c, nanobind_backend as n; print(c.__file__, n.__file__)"
    env = {"PYTHONPATH": f"{bundle}:{bundle / version}"}
    paths = subprocess.check_output([sys.executable, "-c", program], env=env, text=True).split()
    assert [path.startswith(str(bundle)) for path in paths] == [True, True]


def test_without_a_gpu_nothing_passes(bundle, tmp_path):
    done = gpu_check(bundle, tmp_path, {})
    assert done.returncode == 3
    assert "no GPU" in done.stdout


def test_each_step_runs_and_one_that_is_missing_is_no_pass(bundle, tmp_path):
    done = gpu_check(bundle, tmp_path, MOCK_GPU | {"MOCK_ARCHITECTURE": "sm_90a"})
    assert done.returncode == 3, done.stderr
    count = len(
        json.loads((ROOT / "results/recorded/smoke-emulator/report.json").read_text())["cases"]
    )
    assert f"{count} of {count} cases have the same verdict" in done.stdout
    assert "| hardware against emulator | 0 |" in done.stdout
    assert re.search(r"^(\d{4}) of \1 forms agree", done.stdout, re.MULTILINE)
    assert "| Triton | 0 |" not in done.stdout
    assert f"| {CASE} | 2.000" in done.stdout
    assert "PyTorch gave no times" in done.stdout
    assert "| fa3 against emulator | 0 |" in done.stdout
    assert re.search(r"The Hopper kernel\n\nPASS. (\d{3}) of \1 cases", done.stdout)
    assert done.stdout.count(f"| {CASE} | 2.000") == 2

    theirs = {
        "cases": {CASE: {"flash": {"forward": {"median_ms": 1}, "backward": {"median_ms": 3}}}}
    }
    text = runpy.run_path(bundle / "summary.py")["timings"](
        json.loads((tmp_path / "bench.json").read_text()), theirs
    )
    assert re.search("forward: 0.50 times the speed of flash.*MISSED", text)
    assert re.search("backward: 1.50 times the speed of flash.* met", text)


def test_pytorch_is_held_to_the_back_end_that_is_named(monkeypatch):
    event = SimpleNamespace(record=lambda: None, elapsed_time=lambda _: 2)
    monkeypatch.setattr(torch.cuda, "Event", lambda **_: event)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "_sleep", lambda _: None)
    script = runpy.run_path(ROOT / "benchmarks/gpu/time_pytorch.py")
    problem = dict.fromkeys(["batch", "heads", "kv_heads"], 2) | dict.fromkeys(
        ["queries", "keys", "head_size"], 8
    )
    problem |= {"dtype": "bf16", "causal": "bottom-right"}
    flash, cudnn = (script["time_backend"](problem, b, "cpu") for b in script["BACKENDS"].values())
    assert "Flash" in flash["operator"]
    assert flash["backward"]["median_ms"] == 2
    assert set(cudnn) == {"error"}
