"""Checks PyTorch's scaled_dot_product_attention on the CPU, one back end at a time."""

import argparse
import sys
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import attncheck

BACKENDS = {"math": SDPBackend.MATH, "flash": SDPBackend.FLASH_ATTENTION}
# The node that autograd records shows which one really ran.
FLASH_NODE = "ScaledDotProductFlashAttentionForCpuBackward0"


def check(backend: str, **options: Any) -> tuple[attncheck.Report, set[str]]:
    """The report, and the back ends that ran."""
    ran = set()

    def sdpa(
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        attn_mask: torch.Tensor | None,
        dropout_p: float,
        is_causal: bool,
        scale: float,
        enable_gqa: bool,
    ) -> torch.Tensor:
        with sdpa_kernel(BACKENDS[backend]):
            o = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
            )
        if o.grad_fn:  # a call without gradients leaves no trace
            ran.add("flash" if o.grad_fn.name() == FLASH_NODE else "math")
        return o

    sdpa.__name__ = f"sdpa_{backend}"
    return attncheck.verify(sdpa, device="cpu", **options), ran


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=BACKENDS)
    parser.add_argument("--dtype", dest="dtypes", nargs="+", default=["fp16", "bf16", "fp32"])
    parser.add_argument("--suite", default="ci")
    parser.add_argument("--profile", default="strict")
    parser.add_argument("--out")
    options = vars(parser.parse_args())
    report, ran = check(options.pop("backend"), **options)
    build = f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}"
    print(f"{report}\n  Back end that ran: {', '.join(sorted(ran))} ({build}).")
    return {"pass": 0, "fail": 1}.get(report.verdict, 3)


if __name__ == "__main__":
    sys.exit(main())
