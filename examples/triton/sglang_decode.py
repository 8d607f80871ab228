"""SGLang's decode attention: one query, split keys, and a list of cache rows for each sequence."""

from sglang.kernels.ops.attention.decode_attention import decode_attention_fwd
from torch import Tensor, arange, cat, empty, empty_like, full_like

import attncheck


@attncheck.declare(max_queries=1, head_sizes=[64], page_sizes=[1], no_empty_rows=True)
def attention(
    q: Tensor, k: Tensor, v: Tensor, cache_seqlens: Tensor, block_table: Tensor,
    softmax_scale: float, softcap: float, sinks: Tensor | None,
) -> Tensor:  # fmt: skip
    rows = block_table[arange(block_table.shape[1], device="cuda") < cache_seqlens[:, None]]
    starts = cat([cache_seqlens.new_zeros(1), cache_seqlens.cumsum(0)])
    o, splits = empty_like(q), 4
    o_parts = empty(len(q), q.shape[2], splits, q.shape[3], device="cuda")
    decode_attention_fwd(
        q[:, 0], k[:, 0], v[:, 0], o[:, 0], starts, rows, o_parts, o_parts[..., 0].clone(),
        full_like(cache_seqlens, splits), splits, softmax_scale, 1.0, 1.0, softcap, sinks,
    )  # fmt: skip
    return o
