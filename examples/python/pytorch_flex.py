"""Checks PyTorch's flex_attention on the CPU, as it runs without torch.compile."""

import argparse
import sys
import warnings
from typing import Any
from unittest import mock

import torch
from torch.nn.attention import flex_attention as flex

import attncheck


def check(**options: Any) -> attncheck.Report:
    # Otherwise PyTorch traces each new shape before it runs the same code, and keeps every trace.
    untraced = mock.patch.object(flex, "_FLEX_ATTENTION_DISABLE_COMPILE_DEBUG", True)
    with untraced, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "flex_attention called without torch.compile")
        return attncheck.verify(flex.flex_attention, device="cpu", backward=False, **options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", dest="dtypes", nargs="+", default=["fp16", "bf16", "fp32"])
    parser.add_argument("--suite", default="ci")
    parser.add_argument("--profile", default="strict")
    parser.add_argument("--out")
    report = check(**vars(parser.parse_args()))
    print(f"{report}\n  PyTorch {torch.__version__}.")
    return {"pass": 0, "fail": 1}.get(report.verdict, 3)


if __name__ == "__main__":
    sys.exit(main())
