"""A Triton attention kernel, compiled without a GPU and launched in the emulator."""

import argparse
import functools
import sys
from typing import Any

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import attncheck

TILE = 64


# Triton reads annotations as its own types, and leaves arguments without one to the signature.
@triton.jit  # type: ignore[untyped-decorator]
def forward(  # type: ignore[no-untyped-def]
    q,
    k,
    v,
    o,
    lse,
    queries,
    keys,
    heads,
    group,
    reach,
    sign,
    size,
    D: tl.constexpr,
    TILE: tl.constexpr,
):
    """Tensors are packed (B, S, H, D). Row i sees keys to i + reach. The scale is sign * size."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    head, batch = tl.program_id(1), tl.program_id(2).to(tl.int64)
    channels = tl.arange(0, D)[None, :]
    own = ((batch * queries + rows[:, None]) * heads + head) * D + channels
    q_tile = tl.load(q + own, mask=rows[:, None] < queries, other=0)

    top = tl.full([TILE], -float("inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    output = tl.zeros([TILE, D], tl.float32)
    for first in range(0, tl.minimum(keys, (tl.program_id(0) + 1) * TILE + reach), TILE):
        columns = first + tl.arange(0, TILE)
        at = ((batch * keys + columns[:, None]) * (heads // group) + head // group) * D + channels
        k_tile = tl.load(k + at, mask=columns[:, None] < keys, other=0)
        v_tile = tl.load(v + at, mask=columns[:, None] < keys, other=0)
        visible = (columns[None, :] < keys) & (columns[None, :] <= rows[:, None] + reach)
        products = tl.where(visible, sign * tl.dot(q_tile, tl.trans(k_tile)), -float("inf"))

        # Subtracting before scaling keeps the winner's exponent at exactly 0, fused or not.
        new_top = tl.maximum(top, tl.max(products, 1))
        rescale = tl.where(total > 0, tl.exp((top - new_top) * size), 0)
        weights = tl.where(visible, tl.exp((products - new_top[:, None]) * size), 0)
        total = total * rescale + tl.sum(weights, 1)
        output = tl.dot(weights.to(v_tile.dtype), v_tile, output * rescale[:, None])
        top = new_top

    tl.store(o + own, output / tl.where(total > 0, total, 1)[:, None], mask=rows[:, None] < queries)
    row_lse = tl.where(total > 0, top * size + tl.log(total), -float("inf"))
    tl.store(lse + (batch * heads + head) * queries + rows, row_lse, mask=rows < queries)


@functools.cache
def compiled(dtype: torch.dtype, head_size: int) -> tuple[attncheck.emulator.Module, Any]:
    pointer = {torch.float16: "*fp16", torch.bfloat16: "*bf16"}[dtype]
    types = [*[pointer] * 4, "*fp32", *["i32"] * 5, "fp32", "fp32", "constexpr", "constexpr"]
    source = ASTSource(
        forward,
        signature=dict(zip(forward.arg_names, types, strict=True)),
        constexprs={"D": head_size, "TILE": TILE},
        attrs={(n,): [["tt.divisibility", 16]] for n in range(5)},  # as its launcher would find
    )
    kernel = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    return attncheck.emulator.Module(kernel.asm["ptx"]), kernel.metadata


def attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, softmax_scale: float, causal: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    q, k, v = (x.contiguous() for x in (q, k, v))  # the kernel takes no strides
    batch, queries, heads, head_size = q.shape
    keys = k.shape[1]
    o = torch.full_like(q, torch.nan)
    lse = torch.full((batch, heads, queries), torch.nan)
    sizes = [queries, keys, heads, heads // k.shape[2], keys - queries if causal else keys]
    scale = [-1.0 if softmax_scale < 0 else 1.0, abs(float(softmax_scale))]
    module, metadata = compiled(q.dtype, head_size)
    module.launch(
        metadata.name,
        grid=(triton.cdiv(queries, TILE), heads, batch),
        block=32 * metadata.num_warps,
        arguments=[
            q,
            k,
            v,
            o,
            lse,
            *sizes,
            *scale,
            None,
            None,
        ],  # the last two are Triton's scratch
        shared_bytes=metadata.shared,
    )
    return o, lse


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="ci")
    parser.add_argument("--out")
    options = vars(parser.parse_args())
    report = attncheck.verify(
        attention, head_sizes=[64, 128], backward=False, device="cpu", **options
    )
    print(report)
    return {"pass": 0, "fail": 1}.get(report.verdict, 3)


if __name__ == "__main__":
    sys.exit(main())
