"""Runs the built program as a user would."""

import json
import os
import subprocess
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("ATTNCHECK_BUILD", ROOT / "build"))
# A narrow float32 kernel, which misbehaves as the environment's QUIRK says.
PLAIN = BUILD / "test-subject.so"
# The emulator, passed off as a GPU whose every event time is 2 ms.
MOCK_GPU = {"LD_LIBRARY_PATH": str(BUILD / "mock-gpu")}
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "results/schemas/report.schema.json").read_text())
)


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    report: dict | None = None

    @property
    def cases(self):
        return self.report["cases"]

    @property
    def case(self):
        (only,) = self.cases
        return only

    def failed_checks(self):
        return {(f["check"], f.get("tensor")) for case in self.cases for f in case["findings"]}

    def causes(self):
        diagnoses = [case["diagnosis"] for case in self.cases if "diagnosis" in case]
        return {cause["name"] for diagnosis in diagnoses for cause in diagnosis["causes"]}


def attncheck(*arguments, out=None, env=None, build=BUILD):
    """With `out`, the report is read and held to its schema, junit.xml and the exit status."""
    command = [build / "attncheck", *map(str, arguments), *(["--out", out] if out else [])]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=os.environ | (env or {})
    )
    outcome = Outcome(done.returncode, done.stdout, done.stderr)
    if out and outcome.status != 2:
        outcome.report = json.loads((out / "report.json").read_text())
        SCHEMA.validate(outcome.report)
        verdict = outcome.report.get("baseline", outcome.report)["verdict"]
        assert outcome.status == {"pass": 0, "fail": 1, "undecided": 3}[verdict]
        junit = ET.parse(out / "junit.xml")
        assert (junit.find(".//failure") is not None) == (verdict == "fail")
        assert verdict == "fail" or (junit.find(".//error") is None) == (verdict == "pass")
    return outcome


def assert_refused(outcome, *phrases):
    assert outcome.status == 2, outcome.out + outcome.err
    for phrase in phrases:
        assert phrase in outcome.err


def skip_for_lack_of(what):
    if os.environ.get("ATTNCHECK_REQUIRE_ALL"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def nvcc_path():
    cache = (BUILD / "CMakeCache.txt").read_text()
    return cache.split("ATTNCHECK_NVCC:FILEPATH=")[1].splitlines()[0]


def nvcc(*arguments):
    """Builds a subject with PTX alone, which is all that the emulator needs."""
    flags = ["-arch=compute_80", "-shared", "-Xcompiler=-fPIC", f"-I{ROOT}/include"]
    subprocess.run([nvcc_path(), *flags, *arguments], check=True)
