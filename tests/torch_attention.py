"""Attention by PyTorch's own operator and autograd: an independent source of expected values."""

import torch


def random_inputs(queries=9, keys=13, heads=4, kv_heads=4, size=8, value_size=None, batch=2):
    """(B, S, H, D) in float32."""
    generator = torch.Generator().manual_seed(0)
    shapes = {
        "q": (queries, heads, size),
        "k": (keys, kv_heads, size),
        "v": (keys, kv_heads, value_size or size),
        "do": (queries, heads, value_size or size),
    }
    return {name: torch.randn(batch, *shape, generator=generator) for name, shape in shapes.items()}


def narrow_inputs(dtype, **sizes):
    return {name: x.to(dtype) for name, x in random_inputs(**sizes).items()}


def run_pytorch(inputs, backend="MATH", **options):
    """One of its back ends, in the inputs' own type."""
    leaves = {name: inputs[name].clone().requires_grad_() for name in "qkv"}
    with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)):
        o = torch.nn.functional.scaled_dot_product_attention(
            *(x.transpose(1, 2) for x in leaves.values()), **options
        ).transpose(1, 2)
    o.backward(inputs["do"])
    return inputs | {"o": o.detach()} | {f"d{name}": x.grad for name, x in leaves.items()}


def position_bias(queries, keys, causal, window, slopes):
    """Masks and ALiBi, from FlashAttention-2's documentation, as one additive tensor."""
    offset = torch.arange(keys) - torch.arange(queries)[:, None]
    if causal != "top-left":
        offset -= keys - queries
    left, right = window[0], window[1] if causal == "none" else 0
    hidden = ((offset < -left) & (left >= 0)) | ((offset > right) & (right >= 0))
    bias = torch.zeros(queries, keys, dtype=torch.float64)
    if slopes is not None:
        bias = bias - slopes.double()[..., None, None] * offset.abs()
    return bias.masked_fill(hidden, -torch.inf)


def attend(tensors, causal="none", window=(-1, -1), scale=None, softcap=0):
    """Gives o, lse, dq, dk and dv in float64."""
    leaves = {name: tensors[name].double().requires_grad_() for name in "qkv"}
    q, k, v = (x.transpose(1, 2) for x in leaves.values())
    bias = position_bias(q.shape[2], k.shape[2], causal, window, tensors.get("alibi_slopes"))
    bias = bias + tensors.get("bias", torch.tensor(0)).double()
    bias = torch.where(tensors.get("mask", torch.tensor(True)), bias, -torch.inf)

    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = scale * q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).transpose(2, 3)
    if softcap:  # the operator has none, so the difference that it makes goes in as a bias
        bias = bias + (softcap * torch.tanh(scores / softcap) - scores)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        o = torch.nn.functional.scaled_dot_product_attention(
            q, k, v, attn_mask=bias.expand_as(scores), scale=scale, enable_gqa=True
        ).transpose(1, 2)
    o.backward(tensors["do"].double())
    results = {"o": o, "lse": (scores + bias).logsumexp(-1)}
    results |= {f"d{name}": x.grad for name, x in leaves.items()}
    return {name: x.detach().contiguous() for name, x in results.items()}


def flags(options):
    """The same options, for the command line."""
    words = []
    for name, value in options.items():
        words += [f"--{name}", ",".join(map(str, value)) if name == "window" else str(value)]
    return words


def assert_agree(got, expected):
    """To 1e-12 of each tensor's largest value."""
    for name, truth in expected.items():
        size = truth[truth.isfinite()].abs().max().item()
        torch.testing.assert_close(got[name], truth, rtol=0, atol=1e-12 * size)
