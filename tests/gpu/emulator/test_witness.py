import os
import subprocess

from helpers import BUILD


def test_products_built_from_cute_atoms_are_right(cuda_build):
    env = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "emulator")}
    lines = subprocess.check_output([BUILD / "test-witness"], env=env, text=True).splitlines()
    assert len(lines) == 7
    assert [line for line in lines if not line.endswith(": 1024 of 1024")] == []
