"""attncheck run --kernel FILE.cu"""

import shlex
import subprocess
from pathlib import Path

import pytest
import torch

from helpers import BUILD, MOCK_GPU, ROOT, assert_refused, attncheck, nvcc

EXAMPLES = ROOT / "examples/cuda"
BEGINNER = (EXAMPLES / "beginner.cu").read_text()
CASE = ("--case", "x/fp32/d64/q32-k32-bhsd/normal")
LAUNCH = "  attention<<<"


@pytest.fixture
def run(emulate, tmp_path):
    """With a cache of its own."""
    return lambda *arguments: emulate(*arguments, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})


@pytest.fixture
def source(tmp_path):
    def write(text, name="mine.cu"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def probes(outcome):
    return {probe["what"]: probe["outcome"] for probe in outcome.report["probes"]}


def test_the_beginners_kernel_passes_and_is_told_its_limits(run):
    outcome = run("--kernel", EXAMPLES / "beginner.cu")
    assert (outcome.status, outcome.report["summary"]["fail"]) == (0, 0)
    assert "not tried: bottom-right causal, top-left causal, LSE, the backward pass" in outcome.out
    assert probes(outcome)["a length that is no multiple of 32"] == "silently wrong"
    assert BEGINNER.partition("// The glue.\n")[2].count("\n") < 20


def test_a_torch_launcher_runs_unchanged_and_its_checks_are_refusals(run, source):
    launcher = ("--source", EXAMPLES / "wmma.cu")
    outcome = run("--kernel", EXAMPLES / "wmma_glue.cu", *launcher)
    assert outcome.status == 0
    assert set(probes(outcome).values()) == {"refused"}

    boastful = (EXAMPLES / "wmma_glue.cu").read_text().replace("{64}", "{32}")
    outcome = run("--kernel", source(boastful), *launcher, "--case", "basic/*")
    assert outcome.status == 1
    assert (
        "refused a problem that it declares, saying: the head size must be 64, not 32"
        in outcome.out
    )


def test_the_cache_follows_headers_and_flags(run, source, tmp_path):
    header = source("#define FACTOR 1\n", "my headers/factor.h")
    text = '#include "factor.h"\n' + BEGINNER.replace(
        "output[d] / sum", "FACTOR * EXTRA * output[d] / sum"
    )
    words = ("--kernel", source(text), f"--nvcc=-I{header.parent}", *CASE)

    def attempt(extra):
        outcome = run(*words, f"--nvcc=-DEXTRA={extra}")
        return outcome, (outcome.status, "compiling" in outcome.err)

    assert attempt(1)[1] == (0, True)
    assert attempt(1)[1] == (0, False)
    header.write_text("#define FACTOR -1\n")
    outcome, seen = attempt(1)
    assert seen == (1, True)
    again = attncheck(
        *shlex.split(outcome.case["replay"])[1:], env={"XDG_CACHE_HOME": str(tmp_path / "cache")}
    )
    assert (again.status, again.err) == (1, "")
    assert attempt(-1)[1] == (0, True)


def test_the_cache_follows_an_archive(run, source, tmp_path):
    launch = "if (c->queries > 0 && refuses()) return 1;" + LAUNCH
    kernel = source("bool refuses();\n" + BEGINNER.replace(LAUNCH, launch))
    for answer in (0, 1):
        helper = source(f"bool refuses() {{ return {answer}; }}", "f.cpp")
        subprocess.run(["g++", "-fPIC", "-c", helper], cwd=tmp_path, check=True)
        subprocess.run(["ar", "rc", "libf.a", "f.o"], cwd=tmp_path, check=True)
        assert run("--kernel", kernel, f"--nvcc=-L{tmp_path}", "--nvcc=-lf", *CASE).status == answer


def test_ptx_is_included_whatever_the_flags_and_compiling_is_not_timed(run, source):
    flags = ("--nvcc=-gencode=arch=compute_86,code=sm_86", "--nvcc=--compress-mode=speed")
    assert run("--kernel", source(BEGINNER), *flags, *CASE, "--timeout", "0.5").status == 0


def test_a_source_that_cannot_be_built_says_why(run, source, tmp_path):
    assert_refused(run("--kernel", source("int x = y;\n")), "does not compile", '"y" is undefined')
    assert_refused(run("--kernel", source('#include "absent.h"\n')), "absent.h", "--nvcc=-I")
    assert_refused(run("--kernel", tmp_path / "absent.cu"), "does not exist")
    assert_refused(run("--nvcc=-O3"), "a source file")
    assert_refused(run("--kernel", source("", "$(touch ran).cu")), "nvcc cannot take the path")
    missing = "void helper();\n" + BEGINNER.replace(LAUNCH, "helper();" + LAUNCH)
    assert_refused(run("--kernel", source(missing)), "--source")


def test_a_cublas_call_leaves_only_its_own_case_undecided(run, source):
    call = "cublasHandle_t h; if (c->queries == 64 && cublasCreate(&h) != 0) exit(1);"
    call += "if (c->queries == 64) cublasDestroy(h);"
    kernel = source("#include <cublas_v2.h>\n" + BEGINNER.replace(LAUNCH, call + LAUNCH))
    assert_refused(run("--kernel", kernel, *CASE), "--nvcc=-lcublas")
    outcome = run(
        "--kernel", kernel, "--nvcc=-lcublas", "--case", "x/fp32/d64/q64-k64-bhsd/normal", *CASE
    )
    assert [case["verdict"] for case in outcome.cases] == ["undecided", "pass"]
    assert "cuBLAS" in outcome.cases[0]["detail"]
    assert "--device cuda" in outcome.cases[0]["detail"]


def test_a_library_without_ptx_is_told_how_to_be_built(run, tmp_path):
    nvcc("-cudart=shared", "-code=sm_80", EXAMPLES / "beginner.cu", "-o", tmp_path / "sass.so")
    outcome = run("--kernel", tmp_path / "sass.so", *CASE)
    assert outcome.status == 3
    assert "holds no PTX: build it with -arch=sm_80" in outcome.out


def test_a_library_that_is_linked_to_cuda_12_runs(run, tmp_path):
    runtime = Path(torch.__file__).parent.parent / "nvidia/cuda_runtime/lib"
    linking = ("-cudart=none", f"-L{runtime}", "-l:libcudart.so.12")
    nvcc(*linking, EXAMPLES / "beginner.cu", "-o", tmp_path / "twelve.so")
    outcome = run("--kernel", tmp_path / "twelve.so", *CASE)
    assert outcome.status == 0
    assert any(v.startswith("12.") for v in outcome.report["versions"].values())


def test_every_undefined_symbol_is_listed_at_once(run, source):
    declared = 'void first(int); extern "C" void second();\n'
    kernel = source(declared + BEGINNER.replace(LAUNCH, "first(1); second();" + LAUNCH))
    assert_refused(run("--kernel", kernel), "  first(int)\n  second\n")


def test_what_the_stand_in_lacks_gives_one_error_and_its_own_hint(run, source):
    text = "#include <torch/python.h>\nvoid f(torch::Tensor t) { t.cholesky(); t.svd(); }\n"
    outcome = run("--kernel", source(text))
    assert_refused(outcome, "cholesky", "and 1 more", "stand-in for its headers lacks it")
    assert "svd" not in outcome.err.replace("t.svd()", "")
    assert "-Idir" not in outcome.err
    assert len(outcome.err.splitlines()) < 15


def test_the_body_of_a_pybind11_module_runs_before_the_first_case(run, source):
    module = "#include <torch/extension.h>\nbool imported;\n"
    module += 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { imported = true; m.doc() = "x"; }\n'
    kernel = source(module + BEGINNER.replace(LAUNCH, "if (!imported) return 1;" + LAUNCH))
    assert run("--kernel", kernel, *CASE).status == 0


def test_a_source_is_compiled_for_the_gpu_that_is_there(cuda_build, source, tmp_path):
    guard = "#if __CUDA_ARCH__ && __CUDA_ARCH__ != 890\n#error another GPU\n#endif\n"
    env = MOCK_GPU | {"MOCK_ARCHITECTURE": "sm_89", "XDG_CACHE_HOME": str(tmp_path)}
    outcome = attncheck("run", "--kernel", source(guard + BEGINNER), *CASE, env=env)
    assert outcome.status == 0, outcome.err


def test_the_stand_in_for_pytorch_does_what_pytorch_does(cuda_build):
    env = {"LD_LIBRARY_PATH": str(BUILD / "emulator")}
    assert subprocess.check_output([BUILD / "test-torch-stand-in"], env=env) == b"43 checks\n"
