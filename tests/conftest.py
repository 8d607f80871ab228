import pytest

pytest.register_assert_rewrite("helpers")

from helpers import BUILD, attncheck, skip_for_lack_of  # noqa: E402


@pytest.fixture(scope="session")
def cuda_build():
    if not (BUILD / "attncheck-fa2.so").exists():
        skip_for_lack_of("a build with nvcc")


@pytest.fixture
def emulate(cuda_build, tmp_path):
    """attncheck run, in the emulator, with its report."""

    def run(*arguments, env=None):
        return attncheck("run", "--device", "emulator", *arguments, out=tmp_path / "out", env=env)

    return run


@pytest.fixture
def check(tmp_path):
    """attncheck check, with its report."""
    return lambda *arguments: attncheck("check", *arguments, out=tmp_path / "out")
