"""vLLM's unified attention: prefill and decode in one batch, on a paged cache."""

from torch import Tensor, empty_like
from vllm.v1.attention.ops.triton_unified_attention import unified_attention

import attncheck


@attncheck.declare(
    backward=False, head_sizes=[64], page_sizes=[16], queries_at_most_keys=True,
    windows="symmetric",
)  # fmt: skip
def attention(
    q: Tensor, k: Tensor, v: Tensor, cu_seqlens_q: Tensor, max_seqlen_q: int, seqused_k: Tensor,
    max_seqlen_k: int, block_table: Tensor, softmax_scale: float, causal: bool,
    window_size: tuple[int, int], softcap: float, sinks: Tensor | None,
) -> Tensor:  # fmt: skip
    o = empty_like(q)
    unified_attention(
        q, k, v, o, cu_seqlens_q, max_seqlen_q, seqused_k, max_seqlen_k, softmax_scale, causal,
        window_size, block_table, softcap, None, None, None, sinks=sinks,
    )  # fmt: skip
    return o
