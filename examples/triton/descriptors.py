"""A forward pass for Hopper, whose tiles come and go through tensor descriptors.

    attncheck run --kernel examples/triton/descriptors.py:attention --arch sm_90a

Triton turns the loads and the store into TMA's copies, and the products into wgmma. The descriptors
of Q and O are made on the host, and those of K and V on the device.
"""

# Triton reads annotations as its own types, so most arguments can have none.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators, allow-untyped-calls
# mypy: allow-subclassing-any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import attncheck

ROWS = 128
KEYS = 64


@triton.jit
def forward(
    q, k, v, o, keys, shift, scale, D: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr
):
    first_row, head = tl.program_id(0) * ROWS, tl.program_id(1)
    k_tiles = tl.make_tensor_descriptor(k + head * keys * D, [keys, D], [D, 1], [KEYS, D])
    v_tiles = tl.make_tensor_descriptor(v + head * keys * D, [keys, D], [D, 1], [KEYS, D])
    q_tile = q.load([head, first_row, 0]).reshape(ROWS, D)
    last_key = tl.minimum(first_row + tl.arange(0, ROWS) + shift, keys - 1)

    top = tl.full([ROWS], float("-inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    sums = tl.zeros([ROWS, D], tl.float32)
    for key in range(0, tl.minimum(first_row + ROWS + shift, keys), KEYS):
        s = tl.dot(q_tile, k_tiles.load([key, 0]).T) * scale
        s = tl.where(key + tl.arange(0, KEYS)[None, :] <= last_key[:, None], s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        base = tl.where(new_top == float("-inf"), 0, new_top)  # of a row that has seen no key
        p, rescale = tl.exp(s - base[:, None]), tl.exp(top - base)
        total = total * rescale + tl.sum(p, 1)
        sums = tl.dot(p.to(q_tile.dtype), v_tiles.load([key, 0]), sums * rescale[:, None])
        top = new_top
    result = sums / tl.where(total == 0, 1, total)[:, None]
    o.store([head, first_row, 0], result.to(q_tile.dtype).reshape(1, ROWS, D))


@attncheck.declare(head_sizes=[64, 128], backward=False)
def attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, softmax_scale: float, causal: bool
) -> torch.Tensor:
    batch, queries, heads, size = q.shape
    keys = k.shape[1]
    k, v = (x.repeat_interleave(heads // x.shape[2], 2) for x in (k, v))
    q, k, v = (x.transpose(1, 2).reshape(batch * heads, -1, size).contiguous() for x in (q, k, v))
    o = torch.empty_like(q)
    q_tiles, o_tiles = (
        TensorDescriptor(x, x.shape, [queries * size, size, 1], [1, ROWS, size]) for x in (q, o)
    )
    triton.set_allocator(lambda count, *_: torch.empty(count, dtype=torch.int8, device=q.device))
    shift = keys - queries if causal else keys
    forward[triton.cdiv(queries, ROWS), batch * heads](
        q_tiles, k, v, o_tiles, keys, shift, float(softmax_scale), size, ROWS, KEYS, num_warps=8
    )
    return o.view(batch, heads, queries, size).transpose(1, 2)
