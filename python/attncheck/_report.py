"""A report, as Python sees it. The verdicts come from the C++ core."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from attncheck import _core

Verdict = Literal["pass", "fail", "undecided", "unsupported"]


@dataclass(frozen=True)
class CaseResult:
    id: str
    verdict: Verdict
    cause: str | None  # of a failure
    detail: str | None  # why it is undecided or unsupported
    replay: str
    data: dict[str, Any] = field(repr=False)  # its entry in report.json


class Report:
    """True only if it passed. Printing it gives what the command would print."""

    def __init__(self, json_text: str, text: str) -> None:
        self._json_text = json_text
        self._text = text
        self.data: dict[str, Any] = json.loads(json_text)
        self.verdict: Verdict = self.data["verdict"]
        self.passed: bool = self.verdict == "pass"
        self.summary: dict[Verdict, int] = self.data["summary"]
        self.not_tried: list[str] = self.data["not_tried"]
        self.cases = [
            CaseResult(c["id"], c["verdict"], c.get("cause"), c.get("detail"), c["replay"], c)
            for c in self.data["cases"]
        ]
        self.failures = [case for case in self.cases if case.verdict == "fail"]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self._text.rstrip()

    def __repr__(self) -> str:
        return f"<attncheck.Report {self.verdict}: {self.summary}>"

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Writes report.json, junit.xml and report.html there, and returns the first."""
        with output_folder(folder, clear_failures=False) as path:
            write_files(self, path)
        return Path(folder) / "report.json"


@contextmanager
def output_folder(folder: str | os.PathLike[str], *, clear_failures: bool) -> Iterator[Path]:
    """Keeps other runs out of a folder, from which an earlier report is removed."""
    try:
        held = _core.take_folder(os.fsencode(folder), clear_failures)
    except _core.InputError as error:
        raise OSError(str(error)) from None
    try:
        yield Path(folder)
    finally:
        held.release()


def write_files(report: Report, folder: Path) -> None:
    """Into a folder that output_folder() holds."""
    try:
        _core.write_report(report._json_text, os.fsencode(folder))
    except _core.InputError as error:
        raise OSError(str(error)) from None
