"""Small Triton kernels, written as for a GPU."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, y, count, factor, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < count) * factor, at < count)


@triton.jit
def copy_unmasked(x, y, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at))  # overruns


@triton.jit
def last_block_wins(y):
    tl.store(y, tl.program_id(0))  # races


@triton.jit
def double_in_place(x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    doubled = 2 * tl.load(x + at, eviction_policy="evict_last")
    tl.store(x + at, doubled, eviction_policy="evict_first")


@triton.jit
def count_blocks(total):
    tl.atomic_add(total, 1.0)


@triton.jit
def gather_firsts(table, y):
    pointer = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(y + tl.program_id(0), tl.load(pointer))


@triton.jit
def load_described(descriptor, y):
    at = tl.arange(0, 16)
    tl.store(y + at[:, None] * 16 + at[None, :], descriptor.load([8, 0]))


@triton.jit
def multiply(a, b, c, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


def scaled(x, factor):
    assert x.is_cuda
    y = torch.empty_like(x)
    scale_rows[(triton.cdiv(x.numel(), 64),)](x, y, x.numel(), factor, BLOCK=64)
    return y


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return scaled(x, 3.0)

    @staticmethod
    def backward(context, gradient):
        return scaled(gradient + torch.zeros(1, device="cuda"), 3.0)


@triton.autotune([triton.Config({"ROWS": rows}) for rows in (16, 32, 64)], key=[])
@triton.jit(do_not_specialize=["queries", "keys", "heads"])
def attend_rows(q, k, v, o, queries, keys, heads, FAULTY: tl.constexpr, ROWS: tl.constexpr):
    """Head size 16, and a key at a time. With tiles of FAULTY rows, the store is not masked."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    head, batch, channels = tl.program_id(1), tl.program_id(2), tl.arange(0, 16)[None, :]
    own = ((batch * queries + rows) * heads + head) * 16 + channels
    q_tile = tl.load(q + own, rows < queries, 0).to(tl.float32)
    top = tl.full([ROWS, 1], -float("inf"), tl.float32)
    total, output = tl.zeros([ROWS, 1], tl.float32), tl.zeros([ROWS, 16], tl.float32)
    for key in range(keys):
        at = ((batch * keys + key) * heads + head) * 16 + channels
        score = tl.sum(q_tile * tl.load(k + at).to(tl.float32), 1, keep_dims=True) * 0.25
        new_top = tl.maximum(top, score)
        rescale, weight = tl.exp(top - new_top), tl.exp(score - new_top)
        total = total * rescale + weight
        output = output * rescale + weight * tl.load(v + at).to(tl.float32)
        top = new_top
    tl.store(o + own, output / tl.maximum(total, 1), (rows < queries) | (ROWS == FAULTY))


def tuned_attention(faulty_rows):
    def attention(q, k, v):
        assert q.device.type == "cuda"
        q, k, v = (x.contiguous() for x in (q, k, v))
        batch, queries, heads, _ = q.shape
        o = torch.empty(q.shape, dtype=q.dtype, device="cuda")
        attend_rows[lambda config: (triton.cdiv(queries, config["ROWS"]), heads, batch)](
            q, k, v, o, queries, k.shape[1], heads, faulty_rows
        )
        return o

    return attention
