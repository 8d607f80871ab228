"""The softmax attention of flash-linear-attention, forward and backward."""

from fla.ops.attn.parallel import parallel_attn
from torch import Tensor

import attncheck


@attncheck.declare(
    features=["softmax_scale", "window_size", "sinks", "grouped_heads"],
    causal_only=True,
    windows="left",
    head_sizes=[64],
)
def attention(
    q: Tensor, k: Tensor, v: Tensor, softmax_scale: float, window_size: tuple[int, int],
    sinks: Tensor | None,
) -> Tensor:  # fmt: skip
    window = None if window_size[0] < 0 else window_size[0] + 1  # it counts the query's own key
    return parallel_attn(q, k, v, scale=softmax_scale, window_size=window, sink_bias=sinks)
