"""What verify(out=) leaves in its folder."""

import json
import threading

import pytest
import subjects
import torch

import attncheck

CASE = {"cases": "x/bf16/d16/q9-k9/normal"}


def zeros(q, k, v):
    return q * 0


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_an_interrupted_run_leaves_nothing_of_the_last_one(tmp_path):
    def interrupted(q, k, v):
        raise KeyboardInterrupt

    attncheck.verify(zeros, out=tmp_path, **CASE)
    assert {"failures", "junit.xml", "report.html", "report.json"} < set(files_in(tmp_path))
    (tmp_path / "mine.txt").touch()
    with pytest.raises(KeyboardInterrupt):
        attncheck.verify(interrupted, out=tmp_path, **CASE)
    assert files_in(tmp_path) == ["mine.txt"]


def test_a_second_run_waits_for_the_first(tmp_path):
    second = threading.Thread(
        target=attncheck.verify, args=[subjects.plain], kwargs=CASE | {"out": tmp_path}
    )

    def first(q, k, v):
        if second.ident is None:
            second.start()
            second.join(1)
        return q * torch.nan

    attncheck.verify(first, out=tmp_path, **CASE)
    second.join()
    assert json.loads((tmp_path / "report.json").read_text())["subject"] == "plain"
    assert files_in(tmp_path) == ["junit.xml", "report.html", "report.json"]
