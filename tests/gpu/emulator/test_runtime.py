"""Programs that are linked to the runtime of CUDA 12 or 13, on its stand-in."""

import subprocess
from pathlib import Path

import pytest
import torch

from helpers import BUILD

PACKAGES = Path(torch.__file__).parent.parent
EMULATED = {"LD_LIBRARY_PATH": str(BUILD / "emulator")}

PROPERTIES = r"""
#include <cstdio>
#include <cuda_runtime_api.h>
int main() {
  cudaDeviceProp p;
  int version = 0;
  if (cudaGetDeviceProperties(&p, 0) || cudaRuntimeGetVersion(&version)) return 1;
  std::printf("%d %d.%d %d %zu %zu %d %d", version / 1000, p.major, p.minor, p.multiProcessorCount,
              p.sharedMemPerBlockOptin, p.sharedMemPerMultiprocessor,
              p.maxThreadsPerMultiProcessor, p.maxBlocksPerMultiProcessor);
}
"""


@pytest.fixture(scope="module")
def answers(cuda_build):
    program = BUILD / "test-runtime-calls"
    return subprocess.check_output([program], env=EMULATED, text=True).splitlines()


def test_a_kernel_prints_as_c_would(answers):
    assert answers[0] == "text|   -7|1   |10000000000|1.50|1.500000e+00|z|%"


def test_occupancy_is_that_of_nvidias_calculator(answers):
    assert answers[1] == "occupancy: 36 of 36"


def test_the_driver_answers_too(answers):
    assert answers[2] == "CUDA_ERROR_INVALID_VALUE, 108 multiprocessors"


def test_a_program_for_cuda_12_finds_an_a100_in_its_own_layout(cuda_build, tmp_path):
    # PyTorch brings that runtime, and Triton its headers.
    (tmp_path / "a.cpp").write_text(PROPERTIES)
    headers = f"-I{PACKAGES}/triton/backends/nvidia/include"
    runtime = PACKAGES / "nvidia/cuda_runtime/lib/libcudart.so.12"
    subprocess.run(["g++", headers, "a.cpp", runtime], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], env=EMULATED, text=True)
    assert printed == f"12 8.0 108 {163 * 1024} {164 * 1024} 2048 32"
