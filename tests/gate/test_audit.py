"""attncheck audit, on the smoke suite, and the recorded audit of ci."""

import json

import pytest

from helpers import ROOT, assert_refused, attncheck

RECORDED = json.loads((ROOT / "results/recorded/audit/audit.json").read_text())


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    options = ("--suite", "smoke", "--dtype", "bf16", "--seed", 5, "--runs", 1500)
    outcome = attncheck("audit", *options, "--atol", 2e-3, "--rtol", 0, f"--out={folder}")
    assert outcome.status == 0
    assert (folder / "audit.txt").read_text() == outcome.out
    return json.loads((folder / "audit.json").read_text()) | {"text": outcome.out}


def test_seeds_are_added_until_there_are_enough_runs(audit):
    assert audit["seeds"] > 1
    assert all(topic["false_alarms"]["runs"] >= 150 for topic in audit["topics"])
    assert audit["false_alarms"]["runs"] >= 1500
    assert audit["false_alarms"]["failed"] == 0


def test_every_fault_has_a_row_whether_or_not_it_is_caught(audit):
    faults = by_name(audit["faults"])
    assert faults["epsilon-in-sum"]["caught"]["attncheck"]["suite"] == []
    assert all(f"\n{name} " in audit["text"] for name in faults)
    assert all(fault["wrong_causes"] == 0 for fault in faults.values())


def test_a_rule_cannot_catch_a_fault_in_what_it_does_not_compare(audit):
    faults = by_name(audit["faults"])
    nothing = {"suite": [], "own": []}
    assert faults["dq-unscaled"]["caught"]["llama.cpp"] == nothing
    assert faults["lse-base"]["caught"]["flash-attention 2"] == nothing
    assert faults["lse-base"]["caught"]["xformers"] == {"suite": ["bf16"], "own": ["bf16"]}


def test_a_users_tolerance(audit):
    # Causal outputs reach 2 and more, where half an ulp of bf16 is 2^-7.
    least = {entry["tensors"]: entry for entry in audit["user_tolerance"]["least"]}
    assert 2**-8 < least["o"]["atol"] < 2**-5
    assert by_name(audit["variants"])["paper"]["fails_user_tolerance"] == ["bf16"]
    assert by_name(audit["faults"])["max-starts-finite"]["caught"]["yours"]["own"] == []
    assert "faults through" in audit["text"]


def test_bad_options_are_refused():
    assert_refused(attncheck("audit", "--atol", "-1"), "negative")
    assert_refused(attncheck("audit", "--rtol", "nan"), "--rtol")
    assert_refused(attncheck("audit", "--dtype", "fp32"), "fp16|bf16")


def test_the_recorded_audit_is_of_these_faults_kernels_and_rules(audit):
    for table in ("faults", "variants"):
        assert by_name(RECORDED[table]).keys() == by_name(audit[table]).keys()
    assert by_name(RECORDED["rules"]).keys() == by_name(audit["rules"]).keys() - {"yours"}


def test_the_docs_list_every_recorded_miss():
    page = (ROOT / "docs/audit.md").read_text()
    for fault in RECORDED["faults"]:
        if len(fault["caught"]["attncheck"]["suite"]) < 2 or fault["top_cause"] != fault["name"]:
            assert f"`{fault['name']}`" in page
