"""Signals, and a disk that fills."""

import json
import os
import resource
import signal
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from helpers import BUILD, PLAIN, SCHEMA, assert_refused, attncheck

RUN = [BUILD / "attncheck", "run", "--device=emulator", "--kernel", PLAIN, "--jobs=1"]
CASES = [f"--case=x/fp32/d16/q{n}-k{n}-bhsd/normal" for n in (32, 64, 96)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_is_no_pass_and_keeps_what_it_finished(plain, tmp_path, number):
    process = subprocess.Popen(
        [*RUN, *CASES, "--out", tmp_path],
        env=os.environ | {"QUIRK": "stall"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stderr.readline() == b"stalled\n"
    os.killpg(process.pid, number)
    process.communicate()

    report = json.loads((tmp_path / "report.json").read_text())
    SCHEMA.validate(report)
    assert (report["verdict"], report["interrupted"]) == ("undecided", True)
    assert ET.parse(tmp_path / "junit.xml").find(".//error") is not None
    if number != signal.SIGKILL:  # which keeps only what was last saved
        assert process.returncode == 3
        assert [case["verdict"] for case in report["cases"]] == ["pass", "undecided", "undecided"]
    assert attncheck("report", tmp_path).status == 3
    assert_refused(plain("next", "--baseline", tmp_path), "interrupted")


@pytest.mark.parametrize("early", [True, False])
def test_a_full_disk_is_an_error_and_leaves_no_pass(plain, tmp_path, early):
    plain(".")
    room = 100 if early else (tmp_path / "report.html").stat().st_size - 1
    done = subprocess.run(
        [*RUN, "--out", tmp_path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 2
    assert "cannot write" in done.stderr
    left = [json.loads(path.read_text())["verdict"] for path in tmp_path.iterdir()]
    assert left == ([] if early else ["undecided"])


def test_output_that_cannot_be_printed_is_an_error(cuda_build):
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([*RUN, *CASES], stdout=full).returncode == 2
