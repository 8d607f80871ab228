"""The reference kernel of gpt-oss: causal, with sinks and a window, on tensor descriptors."""

from gpt_oss.triton import attention as kernel
from torch import Tensor, full, inf, tensor

import attncheck


@attncheck.declare(
    backward=False, causal_only=True, windows="left", queries_at_most_keys=True, head_sizes=[64]
)
def attention(
    q: Tensor, k: Tensor, v: Tensor, softmax_scale: float, window_size: tuple[int, int],
    sinks: Tensor | None,
) -> Tensor:  # fmt: skip
    if sinks is None:  # to the kernel, None means a sink of 0
        sinks = full(q.shape[2:3], -inf, device=q.device)
    first_position = tensor([k.shape[1] - q.shape[1]], device=q.device)
    grouped = q.unflatten(2, (k.shape[2], -1))
    o = kernel.attention(grouped, k, v, sinks, softmax_scale, window_size[0] + 1, first_position)
    return o.view(q.shape)
