"""What of a kernel never ran. The expected lines are read from its source."""

import re

import pytest

from helpers import ROOT, assert_refused, attncheck

SOURCE = "tests/gate/plain_subject.cu"
LINES = (ROOT / SOURCE).read_text().splitlines()
LSE = "l == 0 ? INFINITY"


def line_with(text):
    (number,) = (n for n, line in enumerate(LINES, 1) if text in line)
    return number


def read_lcov(folder):
    (record,) = (r for r in (folder / "coverage.lcov").read_text().split("end_of_record\n") if r)
    assert re.match(f"SF:(.*/)?{SOURCE}\n", record)
    lines = {int(n): int(count) for n, count in re.findall(r"^DA:(\d+),(\d+)$", record, re.M)}
    kernels = {name: int(count) for count, name in re.findall(r"^FNDA:(\d+),(.*)$", record, re.M)}
    assert f"LF:{len(lines)}\nLH:{sum(n > 0 for n in lines.values())}\n" in record
    return lines, kernels


def test_lines_that_never_ran_and_kernels_that_were_never_launched(plain, tmp_path):
    outcome = plain("out")
    lines, kernels = read_lcov(tmp_path / "out")
    launches = kernels["attend"]
    assert launches >= len(outcome.cases)
    assert kernels == {"attend": launches, "poke": 0, "spin": 0, "wait_apart": 0, "read_place": 0}
    # It declares no LSE, so it is never asked for one.
    assert lines[line_with(LSE)] == 0
    assert lines[line_with("sum += a[d] * b[d]")] == launches
    assert lines[line_with("void poke(")] == 0
    assert line_with("bool is_foreign") not in lines

    assert "Code that ran: 1 of 5 kernels" in outcome.out
    assert re.search(rf"never run: .*plain_subject.cu: .*\b{line_with(LSE)}\b", outcome.out)
    assert "never launched: wait_apart" in outcome.out

    plain("out", quirk="foreign")
    assert read_lcov(tmp_path / "out")[0][line_with(LSE)] > 0


def test_shards_add_up_to_the_whole(plain, tmp_path):
    plain("whole")
    for shard in (1, 2):
        plain(str(shard), "--shard", f"{shard}/2")
    attncheck("report", tmp_path / "1", tmp_path / "2", out=tmp_path / "merged")
    assert read_lcov(tmp_path / "merged") == read_lcov(tmp_path / "whole")


def test_a_run_without_the_sanitizer_leaves_no_stale_file(plain, tmp_path):
    plain("out")
    assert "Code that ran" not in plain("out", "--sanitizer", "off").out
    assert not (tmp_path / "out/coverage.lcov").exists()


def test_a_search_reaches_code_that_the_cases_did_not(emulate):
    alone = emulate("--case", "own/fp16/d64/q8-k8/normal")
    searched = emulate("--case", "own/fp16/d64/q8-k8/normal", "--search", "1")
    launched = [
        sum(k["launches"] > 0 for k in o.report["kernel_coverage"]) for o in (alone, searched)
    ]
    assert searched.status == 0
    assert launched[0] < launched[1]
    assert searched.report["search"]["with_new_code"] > 0


def test_a_baseline_does_not_miss_the_cases_of_a_search(plain, tmp_path):
    assert len(plain("then", "--search", "0.1").cases) > len(plain("alone").cases)
    assert plain("now", "--baseline", tmp_path / "then").status == 0


@pytest.mark.parametrize("other", [("--shard", "1/2"), ("--input", "cases.json")])
def test_a_search_is_refused_where_the_cases_are_fixed(other):
    assert_refused(attncheck("run", "--search", "1", *other), "--search", other[0])
