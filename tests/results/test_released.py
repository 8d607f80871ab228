"""Reports that earlier versions wrote stay valid."""

import json
from pathlib import Path

from helpers import SCHEMA


def test_the_first_report_format_meets_the_schema():
    report = json.loads((Path(__file__).parent / "released/report-1.json").read_text())
    assert {case["verdict"] for case in report["cases"]} == {"pass", "fail", "undecided"}
    SCHEMA.validate(report)
