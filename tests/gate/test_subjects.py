"""A subject that misbehaves fails its case, and never takes the gate down."""

import pytest

from helpers import BUILD, PLAIN, ROOT, assert_refused, attncheck, nvcc

CASE = "x/fp32/d16/q32-k32-bhsd/normal"


@pytest.fixture
def quirk(emulate):
    return lambda name, *arguments: emulate("--kernel", PLAIN, *arguments, env={"QUIRK": name})


def test_a_narrow_kernel_passes_and_is_told_what_was_not_tried(quirk):
    outcome = quirk("")
    assert outcome.status == 0
    assert outcome.report["summary"]["pass"] >= 20
    assert outcome.report["summary"]["unsupported"] == 0
    assert {"the backward pass", "unequal lengths"} <= set(outcome.report["not_tried"])
    assert all(case["kernels"] == ["attend"] for case in outcome.cases)


@pytest.mark.parametrize(
    ("name", "check", "phrase"),
    [
        ("unwritten", "written", "16 of 512 elements never written; first at [b0 s31 h0 d0]"),
        ("zeros", "bound", "outside their bound"),
        ("nans", "finite", "512 of 512 elements not finite"),
        ("one-nan", "finite", "1 of 512 elements not finite"),
        ("overrun", "contained", "written outside the tensor; first at offset 512"),
        ("clobber", "contained", "K: this input was changed in 1 elements; first at offset 3"),
        ("workspace", "execution", "outside its workspace"),
        ("wild", "execution", "out-of-bounds write of 4 bytes"),
        ("deadlock", "execution", "deadlock"),
        ("bad-launch", "execution", "the launch of poke failed"),
        ("shared-limit", "execution", "the launch of poke failed"),
        ("no-launch", "execution", "no kernel was launched"),
        ("refuse", "execution", "refused a problem that it declares, with status 7"),
        ("exit", "execution", "called exit(0)"),
        ("host-read", "execution", "crashed with signal"),
    ],
)
def test_a_fault_fails_the_case_with_its_cause(quirk, name, check, phrase):
    outcome = quirk(name, "--case", CASE, "--sanitizer", "off")
    assert outcome.status == 1
    assert outcome.case["findings"][0]["check"] == check
    assert phrase in outcome.case["cause"]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("overrun", "out-of-bounds write of 4 bytes at offset 2048 of 2048 bytes of O"),
        ("checks-and-exits", "out-of-bounds write of 4 bytes at "),
        ("checks-and-aborts", "out-of-bounds write of 4 bytes at "),
        ("clobber", "write of 4 bytes at offset 12 of 2048 bytes of K, which is an input"),
        ("workspace", "offset 8 of 8 bytes of the workspace"),
        ("reads-padding-undeclared", "out-of-bounds read of 4 bytes at offset 2048"),
        ("accumulates-undeclared", "uninitialised data decides O"),
    ],
)
def test_the_sanitizer_names_the_line_of_a_stray_access(quirk, name, phrase):
    outcome = quirk(name, "--case", CASE)
    assert outcome.status == 1
    assert phrase in outcome.case["cause"]
    assert "plain_subject.cu:" in outcome.case["cause"]


@pytest.mark.parametrize(("name", "phrase"), [("loop", "in spin"), ("host-loop", "no answer")])
def test_an_endless_loop_fails_the_case(quirk, name, phrase):
    outcome = quirk(name, "--case", CASE, "--timeout", "0.5")
    assert outcome.status == 1
    assert phrase in outcome.case["cause"]


def test_a_kernel_that_always_hangs_does_not_hold_up_the_suite(quirk):
    outcome = quirk("loop", "--timeout", "0.2", "--jobs", "1")
    assert outcome.report["summary"]["fail"] == 3
    assert {case["reason"] for case in outcome.cases[3:]} == {"not-run"}


def test_other_cases_survive_a_crash(quirk):
    outcome = quirk("exit-once", "--case", "tail/*", "--jobs", "1")
    for case in outcome.cases:
        assert case["verdict"] == ("fail" if case["problem"]["queries"] == 64 else "pass")
    assert outcome.status == 1


@pytest.mark.parametrize(
    ("name", "phrase"), [("unmodelled", "%smid"), ("unmodelled-call", "cudaMallocManaged")]
)
def test_what_is_not_modelled_is_undecided_and_named(quirk, name, phrase):
    outcome = quirk(name, "--case", CASE)
    assert outcome.status == 3
    assert outcome.case["reason"] == "not-run"
    assert phrase in outcome.case["detail"]


@pytest.mark.parametrize("name", ["foreign", "reads-padding", "accumulates"])
def test_a_convention_passes_only_when_it_is_declared(quirk, name):
    cases = ["--case", "basic/*"]
    if name == "foreign":
        cases += ["--suite", "ci", "--case", "alibi/*", "--case", "empty-rows/*"]
    assert quirk(name, *cases).status == 0
    assert quirk(f"{name}-undeclared", *cases).status == 1


def test_a_library_built_with_an_older_header_still_runs(quirk):
    assert quirk("old-header", "--case", CASE).status == 0


def test_an_undeclared_case_is_unsupported_and_not_a_pass(quirk):
    outcome = quirk("", "--case", CASE, "--case", CASE.replace("fp32", "fp16"))
    assert outcome.status == 3
    assert [case["verdict"] for case in outcome.cases] == ["pass", "unsupported"]


def test_a_square_causal_case_gets_the_declared_alignment(quirk):
    assert quirk("bottom-right", "--case", "x/fp32/d16/q32-k32-tl-bhsd/normal").status == 0


def test_a_subject_cannot_write_into_the_results(quirk):
    assert "chatter" not in quirk("chatter", "--case", CASE).out
    outcome = quirk("odd-name", "--case", CASE)
    assert outcome.status == 0
    assert "\x1b" not in outcome.out


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("no-types", "has no dtypes"),
        ("future", "unknown features"),
        ("no-backward", "does not define attncheck_backward"),
        ("abort-on-load", "while it was being loaded"),
    ],
)
def test_a_bad_declaration_is_refused(quirk, name, phrase):
    assert_refused(quirk(name), phrase)


def test_a_file_that_is_no_subject_is_refused(emulate, tmp_path):
    assert_refused(emulate("--kernel", tmp_path / "absent.so"), "does not exist")
    assert_refused(emulate("--kernel", ROOT / "README.md"), "cannot load the kernel")
    assert_refused(emulate("--kernel", BUILD / "emulator/libcudart.so.13"), "attncheck_declare")

    nvcc("-cudart=static", ROOT / "tests/gate/plain_subject.cu", "-o", tmp_path / "static.so")
    assert_refused(emulate("--kernel", tmp_path / "static.so"), "-cudart shared")


def test_a_debug_build_with_uncompressed_ptx_runs(emulate, tmp_path):
    source = ROOT / "tests/gate/plain_subject.cu"
    nvcc(
        "-cudart=shared",
        "-G",
        "--no-compress",
        "-default-stream=per-thread",
        source,
        "-o",
        tmp_path / "debug.so",
    )
    assert emulate("--kernel", tmp_path / "debug.so", "--case", CASE).status == 0


def test_a_declared_scale_that_is_ignored_fails_smoke(quirk):
    outcome = quirk("ignores-scale", "--no-diagnosis")
    assert outcome.status == 1
    assert all("-scale" in case["id"] for case in outcome.cases if case["verdict"] == "fail")


def test_a_decode_kernel_gets_cases_within_its_limits_and_probes_past_them(quirk):
    outcome = quirk("decode", "--suite", "ci")
    assert outcome.status == 0
    assert outcome.report["summary"]["pass"] >= 100
    probes = {probe["what"]: probe["outcome"] for probe in outcome.report["probes"]}
    assert [probes[what] for what in ("Sq > 1", "Sk > 100", "another head count")] == [
        "refused"
    ] * 3
    assert "Sq > 1, Sk > 100, other head counts" in outcome.out


def test_a_family_counts_only_cases_that_have_its_property(quirk):
    rows = [line.split()[0] for line in quirk("").out.splitlines() if line]
    assert "(other)" in rows
    assert "causal" not in rows


def test_a_crash_is_a_crash_even_if_a_forked_process_lives_on(quirk):
    assert "crashed with signal 6" in quirk("fork-and-crash", "--case", CASE).case["cause"]


def test_a_hang_at_load_keeps_to_the_timeout(quirk):
    assert_refused(quirk("hang-on-load", "--timeout", "0.5"), "did not load within 3.5 s")


def test_the_reason_for_choosing_the_emulator_is_given(cuda_build):
    outcome = attncheck("run", "--kernel", PLAIN, "--case", CASE, env={"CUDA_VISIBLE_DEVICES": ""})
    assert outcome.status == 0
    assert "The emulator was chosen (no GPU" in outcome.out
