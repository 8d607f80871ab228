"""One call, as gate/subjects/python/function_message.cpp describes it."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

TYPES = {
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp32": torch.float32,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "int32": torch.int32,
    "bool": torch.bool,
}


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]  # (B, H, S, D) if it has channels
    dtype: torch.dtype
    symbol: str
    poison: float | None  # what the memory around it holds, if it is an input with channels


@dataclass(frozen=True)
class Call:
    inputs: dict[str, Operand]
    outputs: dict[str, Operand]  # that are wanted
    values: dict[str, torch.Tensor]  # of the inputs, in float64
    options: dict[str, Any]
    view: str  # a name from cases/case.cpp, "expanded" or "contiguous"
    dropout_seed: int
    settings: dict[str, Any]  # for the emulator


def _operands(entries: dict[str, dict[str, Any]]) -> dict[str, Operand]:
    operands = {}
    for name, entry in entries.items():
        poison = entry.get("poison")
        if poison is None and "poison" in entry:  # JSON has no NaN
            poison = math.nan
        operands[name] = Operand(
            tuple(entry["shape"]), TYPES[entry["dtype"]], entry["symbol"], poison
        )
    return operands


def read_call(header: str, values: bytes) -> Call:
    call = json.loads(header)
    inputs = _operands(call["inputs"])
    sizes = [math.prod(operand.shape) for operand in inputs.values()]
    parts = torch.from_numpy(np.frombuffer(values).copy()).split(sizes)
    return Call(
        inputs,
        _operands(call["outputs"]),
        {name: x.view(inputs[name].shape) for name, x in zip(inputs, parts, strict=True)},
        call["options"] | {"window": tuple(call["options"]["window"])},
        call["view"],
        call["dropout_seed"],
        call["settings"],
    )
