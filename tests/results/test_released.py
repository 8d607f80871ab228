"""Reports that earlier versions wrote stay valid, and open whole."""

import json
from pathlib import Path

from helpers import SCHEMA, attncheck

FIRST = Path(__file__).parent / "released/report-1.json"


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
