import fcntl
import re
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file

pytest.register_assert_rewrite("helpers")

from helpers import BUILD, PLAIN, ROOT, attncheck, skip_for_lack_of  # noqa: E402


@pytest.fixture(scope="session")
def cuda_build():
    if not (BUILD / "attncheck-fa2.so").exists():
        skip_for_lack_of("a build with nvcc")


@pytest.fixture(scope="session")
def wheel(cuda_build, tmp_path_factory, worker_id):
    """Built once, by whichever of pytest's workers asks first."""
    own = tmp_path_factory.getbasetemp()
    dist = (own if worker_id == "master" else own.parent) / "dist"
    # Beside the main build and with its flags, the compiler's cache has nearly everything.
    cache = (BUILD / "CMakeCache.txt").read_text()
    same = r"^(ATTNCHECK_WERROR|ATTNCHECK_NVCC|CMAKE_CXX_COMPILER):\w+(=.*)"
    flags = [f"-D{name}{value}" for name, value in re.findall(same, cache, re.MULTILINE)]
    with dist.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not dist.exists():
            script = ROOT / "scripts/make_wheel.py"
            subprocess.run([sys.executable, script, f"{BUILD}-wheel", dist, *flags], check=True)
    (path,) = dist.glob("*.whl")
    return path


@pytest.fixture
def emulate(cuda_build, tmp_path):
    """attncheck run, in the emulator, with its report."""

    def run(*arguments, env=None):
        return attncheck("run", "--device", "emulator", *arguments, out=tmp_path / "out", env=env)

    return run


@pytest.fixture
def plain(cuda_build, tmp_path):
    """attncheck run on the plain kernel, with its report in the folder of that name."""

    def run(folder, *arguments, quirk=""):
        words = ["run", "--device", "emulator", "--kernel", PLAIN, *arguments]
        return attncheck(*words, out=tmp_path / folder, env={"QUIRK": quirk})

    return run


@pytest.fixture
def check(tmp_path):
    """attncheck check, with its report."""
    return lambda *arguments: attncheck("check", *arguments, out=tmp_path / "out")


@pytest.fixture
def judge(check, tmp_path):
    """attncheck check, on tensors."""

    def run(tensors, *arguments, name="a.safetensors"):
        save_file(
            {n: x.clone(memory_format=torch.contiguous_format) for n, x in tensors.items()},
            tmp_path / name,
        )
        return check(tmp_path / name, *arguments)

    return run
