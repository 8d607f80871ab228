"""Triton's code for Hopper. Its layouts owe nothing to the emulator's or the bundled kernel's."""

import runpy

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import attncheck
from attncheck.emulator import KernelFault
from helpers import ROOT


@pytest.fixture
def h100():
    with attncheck.emulate("sm_90a"):
        yield


@triton.jit
def multiply(
    a, b, c, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, B_BY_ROWS: tl.constexpr
):
    row, column = tl.program_id(0) * M, tl.program_id(1) * N
    sums = tl.zeros([M, N], tl.int32 if a.dtype == tl.int8 else tl.float32)
    for k in range(0, depth, K):
        right = b.load([k, column]) if B_BY_ROWS else b.load([column, k]).T
        sums = tl.dot(a.load([row, k]), right, sums, out_dtype=sums.dtype)
    c.store([row, column], sums.to(tl.float32))


@triton.jit
def add_tiles(tiles, total):
    total.atomic_add([0, 0], tiles.load([tl.program_id(0) * 16, 0]))


@triton.jit
def add_vectors(total, x):
    at = tl.arange(0, 512)
    tl.atomic_add(total + at, tl.load(x + at), sem="relaxed")


@triton.jit
def take_turns(turn, order):
    while tl.atomic_add(turn, 0) != tl.program_id(0):
        pass
    tl.store(order + tl.program_id(0), tl.program_id(0))
    tl.atomic_add(turn, 1)


def whole_numbers(*shape, dtype):
    """Small enough for every type, and for every sum to be exact."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-3, 4, shape, generator=generator).to(dtype).cuda()


@pytest.mark.parametrize(
    ("dtype", "tile_depth", "by_rows", "options"),
    [
        (torch.float16, 64, False, {}),
        (torch.float16, 16, True, {"num_warps": 8}),
        (torch.bfloat16, 32, True, {"num_ctas": 2}),
        (torch.float32, 32, False, {}),
        (torch.float8_e4m3fn, 128, False, {}),
        (torch.float8_e5m2, 64, False, {}),
        (torch.int8, 64, False, {}),
    ],
)
def test_a_product_of_tiles_with_tails_is_exact(h100, dtype, tile_depth, by_rows, options):
    a, b = whole_numbers(150, 208, dtype=dtype), whole_numbers(80, 208, dtype=dtype)
    c = torch.full((150, 80), float("nan"), device="cuda")
    tiles = [
        TensorDescriptor.from_tensor(a, [128, tile_depth]),
        TensorDescriptor.from_tensor(
            *((b.T.contiguous(), [tile_depth, 64]) if by_rows else (b, [64, tile_depth]))
        ),
        TensorDescriptor.from_tensor(c, [128, 64]),
    ]
    kernel = multiply[2, 2](*tiles, 208, 128, 64, tile_depth, by_rows, **options)
    assert "wgmma.mma_async" in kernel.asm["ptx"]
    assert "cp.async.bulk.tensor" in kernel.asm["ptx"]
    assert torch.equal(c.cpu(), a.cpu().float() @ b.cpu().float().T)


def test_blocks_add_to_one_tile_and_to_one_vector(h100):
    tiles, total = whole_numbers(48, 32, dtype=torch.float32), torch.zeros(16, 32, device="cuda")
    add_tiles[(3,)](*(TensorDescriptor.from_tensor(x, [16, 32]) for x in (tiles, total)))
    assert torch.equal(total, tiles.view(3, 16, 32).sum(0))
    add_vectors[(2,)](total, tiles)
    assert torch.equal(total, tiles.view(3, 16, 32).sum(0) + 2 * tiles[:16])


def test_blocks_that_take_turns_all_get_one_unless_the_first_never_comes(h100):
    order = torch.full((9,), -1, dtype=torch.int32, device="cuda")
    take_turns[(9,)](torch.zeros(1, dtype=torch.int32, device="cuda"), order)
    assert order.tolist() == list(range(9))
    with pytest.raises(KernelFault, match=r"deadlock.*for a change at .* of turn"):
        take_turns[(9,)](torch.full((1,), 77, dtype=torch.int32, device="cuda"), order)


def test_attention_with_descriptors_passes():
    attention = runpy.run_path(ROOT / "examples/triton/descriptors.py")["attention"]
    report = attncheck.verify(
        attention, device="emulator", arch="sm_90a", suite="smoke", dtypes=["bf16"]
    )
    assert report.verdict == "pass", report
    assert report.summary["pass"] > 30
    assert "sm_90a" in report.data["device"]["name"]
