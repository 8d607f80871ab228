"""verify() on a Triton kernel, each of whose configurations is a kernel of its own."""

import re

import pytest
import triton_kernels as kernels

import attncheck
import helpers

OPTIONS = {
    "dtypes": ["fp16"],
    "head_sizes": [16],
    "backward": False,
    "features": ["unequal_lengths"],
}


def verify(faulty_rows, **options):
    return attncheck.verify(kernels.tuned_attention(faulty_rows), **OPTIONS | options)


def test_a_correct_kernel_passes_in_every_configuration():
    report = verify(0, device="emulator")
    assert report.passed, report
    assert report.data["device"]["kind"] == "emulator"
    assert "3 of the 3 configurations" in str(report)
    helpers.SCHEMA.validate(report.data)


@pytest.mark.parametrize("rows", [16, 32, 64])
def test_a_fault_in_one_configuration_is_found_and_can_be_replayed(rows):
    report = verify(rows, device="emulator")
    assert report.verdict == "fail"
    for case in report.failures:
        assert f"ROWS={rows}," in case.data["configurations"][0]["text"]
    assert f"ROWS={rows}," in str(report)
    assert "triton_kernels.py:" in str(report)
    replayed = re.search(r"cases='([^']+)'", str(report))[1]
    assert verify(rows, device="emulator", cases=replayed).verdict == "fail"


def test_with_no_gpu_the_failure_says_what_to_pass():
    def attention(q, k, v):
        kernels.last_block_wins[(1,)](q)

    report = attncheck.verify(attention, cases="x/fp16/d16/q1-k1/normal", device="cpu")
    assert 'pass device="emulator"' in str(report)


def test_the_command_emulates_a_file_that_has_triton_kernels(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        f"import sys; sys.path.append({str(helpers.ROOT / 'tests/python')!r})\n"
        "import attncheck, triton, triton_kernels\n"
        "TARGET = triton.runtime.driver.active.get_current_target()\n"
        f"attention = attncheck.declare(**{OPTIONS!r})(triton_kernels.tuned_attention(64))\n"
    )
    cases = [word for n in (2, 3) for word in ("--case", f"x/fp16/d16/q32-k9-config{n}/normal")]
    outcome = helpers.attncheck(
        "run", "--kernel", f"{file}:attention", "--jobs", "1", *cases, out=tmp_path / "out"
    )
    assert outcome.report["device"]["kind"] == "emulator"
    assert [case["verdict"] for case in outcome.cases] == ["pass", "fail"]


def test_the_command_emulates_a_library_that_turns_triton_off_without_a_driver(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        f"import sys; sys.path.append({str(helpers.ROOT / 'tests/python')!r})\n"
        "import attncheck, triton, types\n"
        "tl = types.ModuleType('triton.language')\n"
        "attention = lambda q, k, v: None\n"
        "if triton.backends.backends['nvidia'].driver.is_active():\n"
        "    import triton_kernels\n"
        f"    attention = attncheck.declare(**{OPTIONS!r})(triton_kernels.tuned_attention(0))\n"
    )
    words = ["--jobs", "1", "--case", "x/fp16/d16/q32-k9/normal"]
    outcome = helpers.attncheck(
        "run", "--kernel", f"{file}:attention", *words, out=tmp_path / "out"
    )
    assert (outcome.report["device"]["kind"], outcome.case["verdict"]) == ("emulator", "pass")
