"""Reports and tensor files that earlier versions wrote stay valid, and open whole."""

import json
from pathlib import Path

import pytest

from helpers import SCHEMA, attncheck

HERE = Path(__file__).parent
FIRST = HERE / "report-1.json"


def test_the_first_report_format_meets_the_schema():
    report = json.loads(FIRST.read_text())
    assert {case["verdict"] for case in report["cases"]} == {"pass", "fail", "undecided"}
    SCHEMA.validate(report)


def holds(new, old):
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_first_format_is_read_without_loss_and_serves_as_a_baseline(tmp_path):
    outcome = attncheck("report", FIRST, "--baseline", FIRST, out=tmp_path)
    assert holds(outcome.report, json.loads(FIRST.read_text()))
    assert outcome.status == 0


def test_a_report_with_every_kind_of_field_is_read_without_loss(tmp_path):
    released = HERE / "report-1-diagnosed.json"
    outcome = attncheck("report", released, out=tmp_path)
    assert holds(outcome.report, json.loads(released.read_text()))
    assert "other-alignment" in outcome.causes()


@pytest.mark.parametrize(("causal", "status"), [("top-left", 0), ("bottom-right", 1)])
def test_the_tensors_of_a_saved_failure_are_read(check, causal, status):
    # The kernel that made them had a top-left mask where a bottom-right one was asked for.
    outcome = check(HERE / "failure.safetensors", "--causal", causal)
    assert outcome.status == status
    assert [t["name"] for t in outcome.case["tensors"]] == ["o", "lse", "dq", "dk", "dv"]
    assert {"alibi_slopes", "cu_seqlens_q"} <= outcome.case["problem"].keys()
