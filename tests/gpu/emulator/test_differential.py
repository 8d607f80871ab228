"""The comparison of each instruction form with a GPU's, and the GPUs' results that were kept."""

import re
import subprocess
import sys

import pytest

from differential import hopper, recording
from differential.comparison import compare
from differential.form import module
from helpers import BUILD, ROOT, nvcc_path

EMULATOR = BUILD / "emulator/libcudart.so.13"
WITHOUT_RESULT = {
    "griddepcontrol",
    "setmaxnreg",
    "brkpt",
    "createpolicy",
    "exit",
    "fence",
    "membar",
    "nanosleep",
    "prefetch",
    "trap",
}
RECORDINGS = sorted((ROOT / "results/recorded").glob("**/instructions.json.xz"))


def differential(*arguments):
    env = {"PYTHONPATH": str(ROOT / "benchmarks/gpu"), "MOCK_ARCHITECTURE": "sm_90"}
    command = [sys.executable, "-m", "differential", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def mocked(cuda_build, tmp_path_factory):
    """The emulator's own results, as those of a GPU."""
    path = tmp_path_factory.mktemp("differential") / "instructions.json.xz"
    done = differential("record", next((BUILD / "mock-gpu").glob("libcudart.so.*")), path)
    assert done.returncode == 0, done.stderr
    return path


def test_the_emulator_runs_every_form(mocked):
    assert [r for r in recording.load(mocked).results if isinstance(r, str)] == []


def test_ptxas_takes_every_form(cuda_build, tmp_path):
    forms = recording.all_forms()
    # A tenth of them, since ptxas takes a minute over all. Neighbours differ in one modifier.
    (tmp_path / "all.ptx").write_text(
        module(forms[::10] + [f for family in hopper.FAMILIES for f in family()], 90)
    )
    subprocess.run([nvcc_path(), "-arch=sm_90a", "-cubin", "all.ptx"], cwd=tmp_path, check=True)


def test_every_opcode_that_has_a_result_is_among_the_forms():
    tables = "".join(p.read_text() for p in (ROOT / "gpu/emulator/instructions").glob("*.cpp"))
    modelled = set(re.findall(r'\{"(\w+)",\s+[^"\s]', tables)) - WITHOUT_RESULT
    bodies = " ".join(form.body for form in recording.all_forms())
    assert len(modelled) > 60
    assert {name for name in modelled if not re.search(rf"\b{name}\b", bodies)} == set()


def test_one_wrong_bit_is_a_difference(mocked):
    hardware, emulator = recording.load(mocked), recording.load(mocked)
    n = next(n for n, form in enumerate(hardware.forms) if form.name == "add.s32")
    hardware.results[n] = bytes([hardware.results[n][0] ^ 1]) + hardware.results[n][1:]
    (difference,) = compare(hardware, emulator).differences
    assert difference.startswith("add.s32: 1 of 512 results differ")


def test_the_emulator_is_not_recorded_as_a_gpu(cuda_build, tmp_path):
    done = differential("record", EMULATOR, tmp_path / "file")
    assert (done.returncode, list(tmp_path.iterdir())) == (3, [])


@pytest.mark.skipif(not RECORDINGS, reason="no GPU's results have been recorded")
def test_the_emulator_gives_what_gpus_gave(cuda_build):
    for path in RECORDINGS:
        done = differential("replay", EMULATOR, path)
        assert done.returncode == 0, done.stdout
