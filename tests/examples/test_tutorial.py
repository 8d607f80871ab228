"""Follows docs/tutorial.md: runs its commands, compares their output, and applies its diffs."""

import re
import shlex
import shutil
from pathlib import Path

from helpers import ROOT, attncheck

BLOCKS = re.findall(
    r"^```(console|diff)\n(.*?)^```$",
    (ROOT / "docs/tutorial.md").read_text(),
    re.MULTILINE | re.DOTALL,
)


def apply_diff(diff, file):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if line[0] != "+")
    after = "".join(line[1:] for line in lines if line[0] != "-")
    source = file.read_text()
    assert source.count(before) == 1, f"the kernel must have these lines once:\n{before}"
    file.write_text(source.replace(before, after))


def assert_is_quoted_from(quoted_lines, output):
    """The quoted lines must appear in order. `...` stands for any text."""
    unread = iter(output.splitlines())
    for line in quoted_lines:
        if line.strip() != "...":
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.fullmatch(pattern, real) for real in unread), f"{line}\nnot in\n{output}"


def run_transcript(transcript, out):
    command, *quoted_lines = transcript.splitlines()
    prompt, program, *arguments = shlex.split(command)
    assert (prompt, program) == ("$", "attncheck")
    outcome = attncheck(*arguments, out=out)
    assert_is_quoted_from(quoted_lines, outcome.out)
    return outcome


def test_the_tutorials_fixes_take_its_kernel_to_a_pass(cuda_build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    kernel = Path(shutil.copy(ROOT / "examples/cuda/tutorial.cu", "mine.cu"))
    outcomes = []
    for language, text in BLOCKS:
        if language == "diff":
            apply_diff(text, kernel)
        else:
            outcomes.append(run_transcript(text, tmp_path / "out"))
    racing, unmasked, replayed, fixed = outcomes

    assert racing.report["verdict"] == "fail"
    assert ("race", None) in racing.failed_checks()
    assert "cause not known" in racing.out

    assert unmasked.report["verdict"] == "fail"
    assert ("race", None) not in unmasked.failed_checks()
    assert unmasked.causes() == {"tail-scored-zero"}
    verdicts = {case["id"]: case["verdict"] for case in unmasked.cases}
    assert verdicts["basic/fp32/d64/q128-k128-b2-h2-bhsd/normal"] == "pass"

    assert replayed.report["verdict"] == "pass"
    assert fixed.report["verdict"] == "pass"
    assert {case["family"] for case in fixed.cases if case["verdict"] != "pass"} == {"huge"}
