"""The emulator's sanitizer, on CUDA source as nvcc compiles it."""

import pytest

from helpers import BUILD, ROOT, assert_refused, attncheck

SUBJECT = BUILD / "test-hazards.so"
SOURCE = (ROOT / "tests/gate/hazard_subject.cu").read_text().splitlines()
CASE = "x/fp32/d32/q40-k40/normal"


def line(comment):
    (number,) = [n for n, text in enumerate(SOURCE, 1) if text.endswith(f"// {comment}")]
    return f"hazard_subject.cu:{number}"


@pytest.fixture
def quirk(emulate):
    def run(name, *arguments):
        return emulate("--kernel", SUBJECT, "--case", CASE, *arguments, env={"QUIRK": name})

    return run


@pytest.mark.parametrize("name", ["", "masked-garbage"])
def test_a_right_kernel_has_no_finding_even_if_it_reads_garbage(quirk, name):
    outcome = quirk(name)
    assert outcome.status == 0
    assert outcome.report["sanitizer"] is True


@pytest.mark.parametrize(
    ("name", "check", "lines"),
    [
        ("reuse", "race", ["reuse"]),
        ("shared-counter", "race", ["count"]),
        ("split-barrier", "synchronisation", ["first barrier", "elsewhere"]),
        ("skipped-barrier", "synchronisation", ["skipped", "output"]),
        ("max-of-garbage", "uninitialised", ["maximum"]),
    ],
)
def test_a_fault_that_the_numbers_hide_is_found_with_its_lines(quirk, name, check, lines):
    unwatched = quirk(name, "--sanitizer", "off")
    assert unwatched.status == 0
    assert unwatched.report["sanitizer"] is False
    assert "The sanitizer was off" in unwatched.out

    outcome = quirk(name)
    assert outcome.status == 1
    finding = outcome.case["findings"][0]
    assert finding["check"] == check
    assert len(finding["sites"]) == (1 if check == "uninitialised" else 2)
    assert {site["kernel"] for site in finding["sites"]} == {"attend"}
    sources = {part for site in finding["sites"] for part in site["source"].split(" < ")}
    assert set(map(line, lines)) <= sources
    assert line(lines[0]) in outcome.out


@pytest.mark.parametrize(("name", "phrase"), [("freed", "a freed"), ("misaligned", "misaligned")])
def test_an_access_that_would_trap_names_its_line(quirk, name, phrase):
    cause = quirk(name).case["cause"]
    assert phrase in cause
    assert f"in touch, block (0,0,0), thread (0,0,0), at {line('touch')}" in cause


def beginner_with(tmp_path, *changes):
    text = (ROOT / "examples/cuda/beginner.cu").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "changed.cu").write_text(text)
    return tmp_path / "changed.cu"


def test_a_scaled_score_that_feeds_a_maximum_is_not_fused(emulate, tmp_path):
    source = beginner_with(
        tmp_path, ("kHeadSize = 64", "kHeadSize = 32"), ("/ sqrtf(kHeadSize)", "* 0.17677669f")
    )
    outcome = emulate("--kernel", source, "--case", "huge/fp32/d32/q32-k32-bhsd/huge-scores")
    assert outcome.case["kernels"] == ["attention"]
    assert outcome.case["findings"] == []


def test_an_unwritten_register_is_found_though_max_swallows_its_nan(emulate, tmp_path):
    unset = 'float max; asm("{ .reg .f32 unset; mov.f32 %0, unset; }" : "=f"(max));'
    source = beginner_with(
        tmp_path,
        ("float max = -INFINITY;", unset),
        ("= expf(max - new_max)", "= first + j == 0 ? 0 : expf(max - new_max)"),
    )
    case = "x/fp32/d64/q32-k32-bhsd/normal"
    assert emulate("--kernel", source, "--case", case, "--sanitizer", "off").status == 0
    finding = emulate("--kernel", source, "--case", case).case["findings"][0]
    assert finding["check"] == "uninitialised"
    assert "a register" in finding["message"]


def test_shared_memory_must_be_opted_into_and_fit_the_architecture(quirk):
    assert "needs 122880 bytes of shared memory, and may have 49152" in quirk("does-not-opt-in").out
    assert quirk("opts-in").status == 0
    assert quirk("opts-in", "--arch", "sm_90").status == 0
    refused = quirk("opts-in", "--arch", "sm_86")
    assert refused.status == 1
    assert "sm_86 has 101376" in refused.case["cause"]
    assert "--arch sm_86" in refused.case["replay"]


def test_the_architecture_picks_the_tensor_cores(emulate):
    def run(arch):
        outcome = emulate("--case", "x/fp16/d128/q64-k64/normal", "--arch", arch)
        assert outcome.status == 0
        assert arch in outcome.report["device"]["name"]
        return outcome.case["tensors"]

    assert run("sm_80") == run("sm_86") != run("sm_90")


@pytest.mark.parametrize("arch", ["sm_86", "sm_89", "sm_90"])
def test_the_bundled_kernel_fits_each_architecture(emulate, arch):
    cases = [f"--case=x/bf16/d{size}/q70-k70/normal" for size in (32, 64, 96, 128, 192, 256)]
    assert emulate("--arch", arch, *cases).status == 0


def test_an_architecture_is_not_for_a_gpu(cuda_build):
    assert_refused(attncheck("run", "--arch", "sm_86", "--device", "cuda"), "for the emulator")
    assert_refused(attncheck("run", "--arch", "sm_75"), "sm_80|sm_86|sm_89|sm_90|sm_90a")


def test_the_report_counts_each_kernel(emulate):
    outcome = emulate("--case", "x/fp16/d64/q128-k256-split1/normal")
    counts = outcome.report["counts"]
    assert counts == outcome.case["counts"]
    assert set(counts) == set(outcome.case["kernels"])
    forward = counts["fa2::forward_kernel<__half, 64, false>"]
    # Two products, in steps of 16 x 8 x 16.
    assert forward["by_class"]["mma"] == 2 * 128 * 256 * 64 // (16 * 8 * 16)
    assert forward["warp_instructions"] == sum(forward["by_class"].values())
    # Q and O, K and V, and LSE.
    assert forward["sectors"] == (2 * 128 * 128 + 2 * 256 * 128 + 128 * 4) // 32
    assert "bank conflicts" in outcome.out


def test_a_block_that_overflows_the_register_file_is_refused(quirk):
    assert quirk("512-hoarders").status == 0
    assert "registers for each thread" in quirk("1024-hoarders").case["cause"]


@pytest.mark.parametrize(
    ("name", "kind", "comment"),
    [("reuse", "race", "reuse"), ("max-of-garbage", "uninitialised", "maximum")],
)
def test_a_finding_is_accepted_only_by_its_own_kind_and_line(quirk, name, kind, comment):
    rule = f"{kind}:{line(comment)}"
    outcome = quirk(name, "--accept", rule)
    assert outcome.status == 0
    assert {finding["check"] for finding in outcome.case["accepted"]} == {kind}
    assert f"Accepted: {rule}, found in 1 case." in outcome.out
    assert f"--accept {rule}" in outcome.case["replay"]

    # The first is another line, which starts with the same digit.
    others = quirk(name, "--accept", rule[:-1], "--accept", f"memory:{line(comment)}")
    assert others.status == 1
    assert others.out.count("found in 0 cases") == 2


@pytest.mark.parametrize("rule", ["race", "race:42", "race:mine.cu:x", "bound:mine.cu:4"])
def test_a_rule_of_acceptance_has_one_form(quirk, rule):
    assert_refused(quirk("", "--accept", rule), "race")


def test_barriers_that_may_work_are_explained_and_the_advice_leaves_a_pass(quirk):
    outcome = quirk("split-barrier")
    assert (outcome.status, outcome.failed_checks()) == (1, {("synchronisation", None)})
    assert "PTX leaves this undefined" in outcome.out
    assert outcome.case["tensors"][0]["worst_ratio"] < 1
    advice = " ".join(outcome.out.split()).partition("set that aside with ")[2].split()[:2]
    assert quirk("split-barrier", *advice).status == 0


def test_a_semaphore_that_nobody_zeroed_is_a_deadlock_with_its_line(quirk):
    assert quirk("zeroed-semaphore").status == 0
    outcome = quirk("semaphore")
    assert outcome.status == 1
    for phrase in (
        "deadlock",
        line("semaphore"),
        "for a change at offset 0 of 8 bytes of the workspace",
    ):
        assert phrase in " ".join(outcome.out.split())
