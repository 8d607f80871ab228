"""The smallest case of each fault in docs/subjects.md's Triton kernels. It needs no attncheck.

Run it on a GPU, or in Triton's interpreter:
    CUDA_VISIBLE_DEVICES= TRITON_INTERPRET=1 python examples/triton/faults.py
"""

import torch
from gpt_oss.triton import attention as gpt_oss
from sglang.kernels.ops.attention.decode_attention import decode_attention_fwd
from vllm.v1.attention.ops.triton_unified_attention import unified_attention


def integers(*values: int) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)


def vllm_window() -> torch.Tensor:
    """Three tokens with Q = K = 0 and V = 1, no causal mask, and a window of (1, 1)."""
    q, k = torch.zeros(3, 1, 64).half(), torch.zeros(1, 16, 1, 64).half()
    o = torch.empty_like(q)
    unified_attention(
        q, k, torch.ones_like(k), o, integers(0, 3), 3, integers(3), 3, softmax_scale=1.0,
        causal=False, window_size=(1, 1), block_table=integers(0)[None], softcap=0,
        q_descale=None, k_descale=None, v_descale=None,
    )  # fmt: skip
    return o[:, 0, 0]


def sglang_product() -> torch.Tensor:
    """One key in fp16, with q[0] = k[0] = 256 and V = 1."""
    q = torch.zeros(1, 1, 64).half()
    q[..., 0] = 256
    o = torch.empty_like(q)
    parts = torch.empty(1, 1, 1, 64), torch.empty(1, 1, 1)
    v, starts, rows, splits = torch.ones_like(q), integers(0, 1), integers(0), integers(1)
    decode_attention_fwd(q, q, v, o, starts, rows, *parts, splits, 1, 0.125, 1.0, 1.0)
    return o[:, 0, 0]


def gpt_oss_earlier_keys() -> torch.Tensor:
    """One query at position 1, with Q = K = 0, V = (2, 0) and a sink that takes no weight."""
    q, k = torch.zeros(1, 1, 1, 1, 64).half(), torch.zeros(1, 2, 1, 64).half()
    v = torch.zeros_like(k)
    v[:, 0] = 2
    return gpt_oss.attention(q, k, v, torch.tensor([-100.0]), 1.0, None, integers(1))[0, :, 0]


if __name__ == "__main__":
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    for case in (vllm_window, sglang_product, gpt_oss_earlier_keys):
        print(f"{case.__name__}: every value should be 1, and they are {case().tolist()}")
