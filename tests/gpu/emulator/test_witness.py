import os
import subprocess

from helpers import BUILD


def test_products_built_from_cute_atoms_are_right(cuda_build):
    env = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "emulator")}
    lines = subprocess.check_output([BUILD / "test-witness"], env=env, text=True).splitlines()
    assert len(lines) == 7
    assert [line for line in lines if not line.endswith(": 1024 of 1024")] == []


def test_products_through_wmma_are_right(cuda_build):
    env = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "emulator")}
    output = subprocess.check_output([BUILD / "test-wmma"], env=env, text=True)
    assert output == "20 products, 0 wrong elements\n"


def test_products_built_from_hoppers_atoms_are_right(cuda_build):
    env = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "emulator")}
    output = subprocess.check_output([BUILD / "test-hopper-witness"], env=env, text=True)
    assert len(output.splitlines()) == 11
    assert [line for line in output.splitlines() if not line.endswith(": 8192 of 8192")] == []
