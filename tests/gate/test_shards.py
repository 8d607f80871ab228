"""--shard, and attncheck report."""

import json

import pytest

from helpers import ROOT, assert_refused, attncheck


@pytest.fixture
def shards(plain, tmp_path):
    def run(count, *arguments, quirk=""):
        for n in range(1, count + 1):
            plain(f"shard{n}", "--shard", f"{n}/{count}", *arguments, quirk=quirk)
        return [tmp_path / f"shard{n}" for n in range(1, count + 1)]

    return run


@pytest.mark.parametrize(
    ("quirk", "arguments"),
    [("", []), ("exit-once", ["--no-diagnosis"]), ("foreign-undeclared", ["--no-diagnosis"])],
)
def test_merged_shards_are_the_files_of_a_single_run(plain, shards, tmp_path, quirk, arguments):
    single = plain("single", *arguments, quirk=quirk)
    folders = shards(3, *arguments, quirk=quirk)
    merged = attncheck(
        "report", folders[2], folders[0] / "report.json", folders[1], out=tmp_path / "merged"
    )
    assert (merged.status, merged.out) == (1 if quirk else 0, single.out)
    for name in ("report.json", "junit.xml", "report.html"):
        assert (tmp_path / "merged" / name).read_text() == (tmp_path / "single" / name).read_text()


def test_a_set_that_is_not_one_whole_run_is_refused(plain, shards, tmp_path):
    one, two, three = shards(3)
    assert attncheck("report", one, two, three, out=tmp_path / "merged").status == 0
    assert_refused(
        attncheck("report", one, three, out=tmp_path / "merged"), "1 of 3 shards is missing: 2"
    )
    assert not list((tmp_path / "merged").iterdir())
    assert_refused(attncheck("report", two), "missing: 1, 3")
    assert_refused(attncheck("report", one, two, two, three), "2/3 is given twice")
    assert_refused(attncheck("report", one, two, three, out=two), "would replace")
    assert (two / "report.json").exists()

    for arguments, what in [
        (["--seed", 1], "seed"),
        (["--profile", "loose"], "profile"),
        (["--arch", "sm_90"], "device"),
        (["--case", "tail/*"], "selection"),
    ]:
        plain("other", "--shard", "3/3", *arguments)
        assert_refused(attncheck("report", one, two, tmp_path / "other"), f"the {what}")
    plain("other")
    assert_refused(attncheck("report", one, two, tmp_path / "other"), "not a shard")


def test_shards_must_be_of_one_kernel_but_not_of_one_build(emulate, tmp_path):
    def shard(name, part, *flags):
        kernel = ["--kernel", ROOT / "examples/cuda/beginner.cu", *flags]
        emulate(*kernel, "--shard", part, env={"XDG_CACHE_HOME": str(tmp_path / f"cache-{name}")})
        return (tmp_path / "out").rename(tmp_path / name)

    first = shard("first", "1/2")
    assert attncheck("report", first, shard("again", "2/2")).status == 0
    changed = shard("changed", "2/2", "--nvcc=-use_fast_math")
    assert_refused(attncheck("report", first, changed), "kernel's code")


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/0", "-1/2", "1/2/3", "1/9999"])
def test_a_bad_shard_is_refused(plain, shard):
    assert_refused(plain("out", f"--shard={shard}"), "--shard")


def test_a_damaged_report_is_refused(plain, tmp_path):
    report = plain("out", "--no-diagnosis", quirk="exit-once").report
    text = json.dumps(report)
    for damaged, phrase in [
        (text[: len(text) // 2], "parse error"),
        ("[]", "cannot read"),
        ("[" * 100_000, "nested"),
        (json.dumps(report | {"schema_version": 2}), "schema_version is 2"),
        (json.dumps(report | {"verdict": "pass"}), "does not follow"),
        (json.dumps(report | {"cases": report["cases"][1:]}), "summary"),
        (text.replace('"verdict": "fail", "cause"', '"verdict": "pass", "cause"'), "findings"),
    ]:
        (tmp_path / "bad.json").write_text(damaged)
        assert_refused(attncheck("report", tmp_path / "bad.json"), "bad.json", phrase)
    assert_refused(attncheck("report", tmp_path / "absent"), "no report at")
