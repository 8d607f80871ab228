"""An ordinary Triton attention kernel with a backward pass. With no GPU, the emulator runs it.

Tensors are packed (B, S, H, D). Query i sees the keys up to i + reach.
"""

# Triton reads annotations as its own types, so most arguments can have none.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators, allow-untyped-calls
# mypy: allow-subclassing-any

import argparse
import sys
from typing import Any

import torch
import triton
import triton.language as tl

import attncheck

# Otherwise a kernel is compiled again for a size of 1, and for one that 16 divides.
SIZES = ["queries", "keys", "heads", "group", "reach"]
TILE = 32  # of the backward pass


@triton.jit
def locate(rows, length, head, heads, D: tl.constexpr):
    """The offsets of some rows of one head, and which of those rows exist."""
    first = (tl.program_id(2).to(tl.int64) * length + rows[:, None]) * heads + head
    return first * D + tl.arange(0, D)[None, :], rows[:, None] < length


@triton.jit
def sees(rows, columns, keys, reach):
    return (columns[None, :] < keys) & (columns[None, :] <= rows[:, None] + reach)


@triton.autotune([triton.Config({"ROWS": 64, "KEYS": n}, num_stages=2) for n in (32, 64)], ["keys"])
@triton.jit(do_not_specialize=SIZES)
def forward(
    q, k, v, o, lse, queries, keys, heads, group, reach, scale,
    D: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    rows, head = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1)
    own, exists = locate(rows, queries, head, heads, D)
    q_tile = tl.load(q + own, exists, 0)
    sign, size = tl.where(scale < 0, -1.0, 1.0), tl.abs(scale)

    top = tl.full([ROWS], -float("inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    output = tl.zeros([ROWS, D], tl.float32)
    for first in range(0, tl.minimum(keys, (tl.program_id(0) + 1) * ROWS + reach), KEYS):
        columns = first + tl.arange(0, KEYS)
        at, is_key = locate(columns, keys, head // group, heads // group, D)
        k_tile, v_tile = tl.load(k + at, is_key, 0), tl.load(v + at, is_key, 0)
        visible = sees(rows, columns, keys, reach)
        products = tl.where(visible, sign * tl.dot(q_tile, tl.trans(k_tile)), -float("inf"))

        # Subtracting before scaling keeps the winner's exponent at exactly 0, fused or not.
        new_top = tl.maximum(top, tl.max(products, 1))
        rescale = tl.where(total > 0, tl.exp((top - new_top) * size), 0)
        weights = tl.where(visible, tl.exp((products - new_top[:, None]) * size), 0)
        total = total * rescale + tl.sum(weights, 1)
        output = tl.dot(weights.to(v_tile.dtype), v_tile, output * rescale[:, None])
        top = new_top

    tl.store(o + own, output / tl.where(total > 0, total, 1)[:, None], exists)
    row_lse = tl.where(total > 0, top * size + tl.log(total), -float("inf"))
    tl.store(lse + (tl.program_id(2) * heads + head) * queries + rows, row_lse, rows < queries)


@triton.jit(do_not_specialize=SIZES)
def backward(
    q, k, v, d_o, lse, delta, dq, dk, dv, queries, keys, heads, group, reach, scale,
    D: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    """A block owns a tile of keys, and adds its share of dQ to a float32 buffer."""
    columns, kv_head = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1)
    at, is_key = locate(columns, keys, kv_head, heads // group, D)
    k_tile, v_tile = tl.load(k + at, is_key, 0), tl.load(v + at, is_key, 0)
    dk_tile, dv_tile = tl.zeros([TILE, D], tl.float32), tl.zeros([TILE, D], tl.float32)
    for head in range(kv_head * group, (kv_head + 1) * group):
        for first in range(tl.maximum(tl.program_id(0) * TILE - reach, 0), queries, TILE):
            rows = first + tl.arange(0, TILE)
            own, exists = locate(rows, queries, head, heads, D)
            q_tile, do_tile = tl.load(q + own, exists, 0), tl.load(d_o + own, exists, 0)
            per_row = (tl.program_id(2) * heads + head) * queries + rows[:, None]
            # At huge scores the rounding of LSE alone could take a weight far past 1.
            exponents = tl.dot(q_tile, tl.trans(k_tile)) * scale - tl.load(lse + per_row, exists, 0)
            visible = sees(rows, columns, keys, reach) & exists
            p = tl.where(visible, tl.exp(tl.minimum(exponents, 0)), 0)
            dp = tl.dot(do_tile, tl.trans(v_tile))
            ds = (p * (dp - tl.load(delta + per_row, exists, 0))).to(q_tile.dtype)
            dv_tile = tl.dot(tl.trans(p.to(q_tile.dtype)), do_tile, dv_tile)
            dk_tile = tl.dot(tl.trans(ds), q_tile, dk_tile)
            tl.atomic_add(dq + own, tl.dot(ds, k_tile) * scale, exists, sem="relaxed")
    tl.store(dk + at, dk_tile * scale, is_key)
    tl.store(dv + at, dv_tile, is_key)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(context, q, k, v, scale, causal):
        q, k, v = (x.contiguous() for x in (q, k, v))
        batch, queries, heads, size = q.shape
        keys, group = k.shape[1], heads // k.shape[2]
        o = torch.empty_like(q)
        lse = torch.empty(batch, heads, queries, device=q.device)
        context.sizes = queries, keys, heads, group, keys - queries if causal else keys, scale, size
        forward[lambda config: (triton.cdiv(queries, config["ROWS"]), heads, batch)](
            q, k, v, o, lse, *context.sizes
        )
        context.save_for_backward(q, k, v, o, lse)
        context.mark_non_differentiable(lse)
        return o, lse

    @staticmethod
    def backward(context, d_o, _):
        q, k, v, o, lse = context.saved_tensors
        delta = (d_o.float() * o.float()).sum(-1).transpose(1, 2).contiguous()
        dq = torch.zeros_like(q, dtype=torch.float32)
        dk, dv = torch.empty_like(k), torch.empty_like(v)
        backward[triton.cdiv(k.shape[1], TILE), k.shape[2], len(k)](
            q, k, v, d_o.contiguous(), lse, delta, dq, dk, dv, *context.sizes, TILE, num_stages=1
        )
        return dq.to(q.dtype), dk, dv, None, None


@attncheck.declare(head_sizes=[64, 128])
def attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, softmax_scale: float, causal: bool
) -> Any:
    return Attention.apply(q, k, v, float(softmax_scale), causal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="ci")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "emulator")
    parser.add_argument("--out")
    report = attncheck.verify(attention, **vars(parser.parse_args()))
    print(report)
    return {"pass": 0, "fail": 1}.get(report.verdict, 3)


if __name__ == "__main__":
    sys.exit(main())
