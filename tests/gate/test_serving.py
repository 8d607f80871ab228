"""Caches, masks, FP8 and merging through the C interface, on a kernel written from the header."""

import re

import pytest

from helpers import BUILD


@pytest.fixture
def serve(emulate):
    kernel = BUILD / "test-serving.so"
    return lambda quirk, *arguments: emulate("--kernel", kernel, *arguments, env={"QUIRK": quirk})


def test_every_declared_feature_has_a_passing_case(serve):
    outcome = serve("")
    assert outcome.status == 0
    passed = {t for case in outcome.cases if case["verdict"] == "pass" for t in case["traits"]}
    assert passed >= {"e4m3", "fp16+e5m2", "descales", "chunks", "boolean masks", "head size 16x8"}
    assert passed >= {"page size 3", "page size 16", "left padding", "cache slots", "appending"}
    assert any("-vink" in case["id"] for case in outcome.cases)
    assert {"sinks", "dropout", "other page sizes"} <= set(outcome.report["not_tried"])

    seen = re.search(r"is ([\d.]+)% with weights that round, and ([\d.]+)% with exact", outcome.out)
    # O is rounded to bf16, so no check could see less than 2^-9.
    assert 0.19 < float(seen[2]) < 1 < float(seen[1])


@pytest.mark.parametrize(
    ("quirk", "cases", "check", "cause"),
    [
        ("drops-v-descale", "fp8/e4m3/*h4x2*", "bound", "v-descale-dropped"),
        ("skips-empty", "used-lengths/fp16/*", "written", "empty-sequence-stale"),
        ("appends-to-own-entry", "append/fp16/*", "appended", "append-misplaced"),
    ],
)
def test_a_fault_fails_with_its_cause(serve, quirk, cases, check, cause):
    outcome = serve(quirk, "--case", cases)
    assert outcome.status == 1
    assert check in {name for name, _ in outcome.failed_checks()}
    assert cause in outcome.causes()


def test_a_merge_is_a_subject_of_its_own(serve):
    outcome = serve("merge")
    assert outcome.status == 0
    assert all("-merge" in case["id"] for case in outcome.cases)
    assert {1, 2, 256} <= {case["problem"]["keys"] for case in outcome.cases}


def test_a_merge_that_subtracts_minus_infinity_from_itself_fails_only_on_empty_parts(serve):
    outcome = serve("merge-unguarded")
    failed = {case["family"] for case in outcome.cases if case["verdict"] == "fail"}
    assert failed == {"empty-parts"}


def test_a_merge_and_attention_do_not_take_each_others_cases(serve):
    assert serve("merge", "--case", "x/fp16/d16/q1-k2/normal").case["verdict"] == "unsupported"
    assert serve("", "--case", "x/fp16/d16/q1-k2-merge/normal").case["verdict"] == "unsupported"
