"""The pytest plugin, in sessions of its own."""

import json
import os
import subprocess
import sys

import pytest

from helpers import ROOT

TESTS = """
import attncheck, subjects

def declines(q, k, v):
    raise NotImplementedError

options = {"cases": "causal/*", "dtypes": ["fp16"], "head_sizes": [16]}
test_right = attncheck.as_test(subjects.full, **options)
test_wrong = attncheck.as_test(subjects.top_left, **options)

test_saved = attncheck.as_test(subjects.top_left, out="out", **options)

class TestInClass:
    test_declines = attncheck.as_test(declines, **options)
"""


@pytest.fixture
def session(tmp_path):
    (tmp_path / "test_mine.py").write_text(TESTS)
    paths = [os.environ.get("PYTHONPATH", ""), ROOT / "tests", ROOT / "tests/python"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths))}

    def run(*arguments):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "attncheck.pytest_plugin",
            *arguments,
        ]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout

    return run


def test_each_case_is_a_test_that_xdist_k_and_lf_handle(session):
    # Of the six shapes, the four that are not square tell the alignments apart.
    status, out = session("-n", "2", "-k", "not declines and not saved and br")
    assert status == 1
    assert "likely cause: the causal mask has the other alignment" in out
    failed = {line.split()[1] for line in out.splitlines() if line.startswith("FAILED")}
    assert failed
    assert all("test_wrong[causal/fp16/d16/" in name and "q65-k65" not in name for name in failed)
    last_line = session("--lf")[1].splitlines()[-1]
    assert last_line.startswith(f"{len(failed)} failed")
    assert "passed" not in last_line


def test_a_session_passes_only_with_evidence(session):
    assert session("-k", "test_right and normal", "--attncheck-seed", "4")[0] == 0
    status, out = session("-n", "2", "-k", "declines")
    assert status == 1
    assert "skipped" in out
    assert "test_declines: the function has no passing case" in out


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_folder_gets_one_report_of_every_case(session, tmp_path, workers):
    stale = tmp_path / "out/failures/stale.safetensors"
    stale.parent.mkdir(parents=True)
    stale.touch()
    last_line = session("-n", workers, "-k", "saved")[1].splitlines()[-1]
    summary = json.loads((tmp_path / "out/report.json").read_text())["summary"]
    assert last_line.startswith(f"{summary['fail']} failed, {summary['pass']} passed")
    assert not stale.exists()
    assert any(stale.parent.iterdir())
