"""Checks the eager attention of two models in transformers: gpt-oss and DeepSeek-V3."""

import argparse
import sys
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.models.deepseek_v3 import modeling_deepseek_v3
from transformers.models.gpt_oss import modeling_gpt_oss

import attncheck


def eager(model: Any, qkv: tuple[Tensor, ...], options: dict[str, Any], **layer: Any) -> Tensor:
    """Calls a model's function as its attention layer does, on (B, S, H, D) tensors."""
    q, k, v = (x.transpose(1, 2) for x in qkv)
    module = SimpleNamespace(num_key_value_groups=q.shape[1] // k.shape[1], training=True, **layer)
    mask = q.new_zeros(q.shape[2], k.shape[2])
    if options.pop("causal"):
        mask = (mask + torch.finfo(q.dtype).min).triu(k.shape[2] - q.shape[2] + 1)
    return model.eager_attention_forward(module, q, k, v, mask, **options)[0]


# The models mask with a finite number, and so have no result for a query that sees no key.
@attncheck.declare(no_empty_rows=True, head_sizes=[64])
def gpt_oss(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    softmax_scale: float,
    causal: bool,
    dropout_p: float,
    sinks: Tensor | None,
) -> Tensor:
    sinks = torch.full(q.shape[2:3], -torch.inf) if sinks is None else sinks
    options = {"causal": causal, "scaling": softmax_scale, "dropout": dropout_p}
    return eager(modeling_gpt_oss, (q, k, v), options, sinks=sinks)


@attncheck.declare(no_empty_rows=True, head_sizes=[(192, 128)])
def deepseek(
    q: Tensor, k: Tensor, v: Tensor, softmax_scale: float, causal: bool, dropout_p: float
) -> Tensor:
    options = {"causal": causal, "scaling": softmax_scale, "dropout": dropout_p}
    return eager(modeling_deepseek_v3, (q, k, v), options)


MODELS: dict[str, Any] = {"gpt-oss": gpt_oss, "deepseek": deepseek}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--dtype", dest="dtypes", nargs="+", default=["bf16"])
    parser.add_argument("--suite", default="ci")
    parser.add_argument("--profile", default="eager")
    parser.add_argument("--out")
    options = vars(parser.parse_args())
    report = attncheck.verify(MODELS[options.pop("model")], device="cpu", **options)
    print(f"{report}\n  transformers {transformers.__version__}, PyTorch {torch.__version__}.")
    return {"pass": 0, "fail": 1}.get(report.verdict, 3)


if __name__ == "__main__":
    sys.exit(main())
