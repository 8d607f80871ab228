"""Atomics under the sanitizer, as nvcc and Triton compile them for sm_80."""

import subprocess

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from attncheck.emulator import KernelFault, Module
from helpers import ROOT

BLOCKS, THREADS = 2, 64
SEEDS = range(4)


@pytest.fixture(scope="module")
def module(cuda_build, tmp_path_factory):
    nvcc = subprocess.check_output(["sh", ROOT / "cmake/find_nvcc.sh"], text=True).strip()
    ptx = tmp_path_factory.mktemp("atomics") / "atomics.ptx"
    source = ROOT / "tests/gpu/emulator/atomic_subjects.cu"
    subprocess.run([nvcc, "-arch=sm_80", "-ptx", source, "-o", ptx], check=True)
    return Module(ptx.read_text())


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        ("add_bf16", torch.bfloat16),
        ("add_bf16x2", torch.bfloat16),
        ("add_bf16_row", torch.bfloat16),
        ("add_bf16_shared", torch.bfloat16),
        ("add_half", torch.float16),
        ("add_double", torch.float64),
        ("add_reloading", torch.int32),
        ("max_float", torch.float32),
        ("max_float_lazily", torch.float32),
        ("max_float_until_reached", torch.float32),
        ("take_ticket", torch.int32),
    ],
)
def test_a_compare_and_swap_loop_is_no_race(module, kernel, dtype):
    for seed in SEEDS:
        x = torch.zeros(512, dtype=dtype)
        module.launch(kernel, BLOCKS, THREADS, [x], seed=seed)
        assert x[0] == BLOCKS * THREADS


@pytest.mark.parametrize("kernel", ["keep_guess", "swap_once", "read_sum"])
def test_a_plain_load_whose_value_is_used_races_with_an_atomic(module, kernel):
    for seed in SEEDS:
        with pytest.raises(KernelFault, match="race at offset 0"):
            module.launch(kernel, BLOCKS, THREADS, [torch.zeros(512)], seed=seed)


def test_an_atomic_of_one_block_races_with_another_block(module):
    module.launch("add_within_block", 1, THREADS, [torch.zeros(1)])
    with pytest.raises(KernelFault, match="only within its own block"):
        module.launch("add_within_block", BLOCKS, THREADS, [torch.zeros(1)])


@triton.jit
def accumulate(total, seen, count, size: tl.constexpr):
    at = tl.arange(0, size)
    old = tl.atomic_add(total + at, tl.full([size], 1, total.dtype.element_ty), mask=at < count)
    tl.store(seen + tl.program_id(0) * size + at, old, mask=at < count)


@pytest.mark.parametrize("size", [32, 512])
@pytest.mark.parametrize(("name", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_an_atomic_sum_in_triton_is_no_race(name, dtype, size):
    signature = {"total": f"*{name}", "seen": f"*{name}", "count": "i32", "size": "constexpr"}
    source = ASTSource(accumulate, signature, {"size": size})
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    total, seen = torch.zeros(size, dtype=dtype), torch.zeros(3, size, dtype=dtype)
    arguments = [total, seen, size - 1, None, None]
    Module(compiled.asm["ptx"]).launch(
        "accumulate", 3, 128, arguments, shared_bytes=compiled.metadata.shared
    )
    assert total.tolist() == [3] * (size - 1) + [0]
    assert sorted(seen[:, 0].tolist()) == [0, 1, 2]
