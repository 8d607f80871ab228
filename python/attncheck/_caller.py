"""Calls a PyTorch function on one case. The extension drives this, and judges what it returns."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from attncheck import _core, emulator
from attncheck._signature import Signature

TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}


@dataclass
class Reply:
    outputs: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # each (B, H, S, ...)
    failure: str | None = None
    raised: bool = False  # the failure is an exception
    unsupported: str | None = None
    not_run: str | None = None
    changed: list[str] = field(default_factory=list)  # inputs
    kernels: list[str] = field(default_factory=list)


class BadResultError(Exception):
    """The function returned something that is no attention output."""


def _visible(call: dict[str, Any]) -> torch.Tensor:
    queries, keys = call["tensors"]["q"].shape[2], call["tensors"]["k"].shape[2]
    offset = torch.arange(keys) - torch.arange(queries)[:, None]
    if call["options"]["causal"] != "top-left":
        offset -= keys - queries
    left, right = call["options"]["window"]
    right = right if call["options"]["causal"] == "none" else 0
    return ((offset >= -left) | (left < 0)) & ((offset <= right) | (right < 0))


def _expect(name: str, tensor: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
        raise BadResultError(f"{name} must be a floating-point tensor, not {type(tensor).__name__}")
    if tensor.shape != shape:
        raise BadResultError(
            f"{name} has shape {tuple(tensor.shape)}, but must have {tuple(shape)}"
        )


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if frame.filename == __file__ else f" ({Path(frame.filename).name}:{frame.lineno})"
    text = f"{type(error).__name__}: {error}{place}"
    return text.encode(errors="replace").decode()


class Caller:
    def __init__(
        self,
        fn: Callable[..., Any],
        signature: Signature,
        device: str | None,
        replay: Callable[[str], str],
    ) -> None:
        self.fn = fn
        self.signature = signature
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.replay = replay
        self.gave_lse = False
        self._emulated = False

    def describe_device(self) -> tuple[str, str]:
        if self._emulated:
            return "emulator", emulator.DEVICE_NAME
        if self.device.type == "cuda":
            return "cuda", torch.cuda.get_device_name(self.device)
        return "cpu", "the CPU" if self.device.type == "cpu" else str(self.device)

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def takes_grouped_heads(self, dtype: str, head_size: int, length: int) -> bool:
        """No keyword says so, and a function that never meant to will raise."""
        q, kv = np.zeros((1, 4, length, head_size)), np.zeros((1, 2, length, head_size))
        call = {"dtype": dtype, "options": _core.neutral_options(head_size)}
        grouped = self(call | {"tensors": {"q": q, "k": kv, "v": kv}})
        return not grouped.raised or self(call | {"tensors": dict.fromkeys("qkv", q)}).raised

    def __call__(self, call: dict[str, Any]) -> Reply:
        reply = Reply()
        with emulator.watch() as reply.kernels, torch.inference_mode(False), torch.enable_grad():
            try:
                self._run(call, reply)
            except NotImplementedError as error:
                reply.unsupported = f"it raised {_describe(error)}"
            except emulator.Unmodelled as error:
                reply.not_run = str(error)
            except BadResultError as error:
                reply.failure = str(error)
            except (Exception, SystemExit) as error:
                reply.failure = f"it raised {_describe(error)}"
                reply.raised = True
        self._emulated |= bool(reply.kernels)
        return reply

    def _swap(self, tensor: torch.Tensor) -> torch.Tensor:
        """Between (B, H, S, D) and the function's layout."""
        return tensor.transpose(1, 2) if self.signature.style == "flash" else tensor

    def _keywords(self, call: dict[str, Any]) -> dict[str, Any]:
        options, slopes = call["options"], call["tensors"].get("alibi_slopes")
        plain = options["causal"] != "bottom-right" and options["window"] == (-1, -1)
        every = {row["keyword"]: options[row["name"]] for row in _core.OPTIONS} | {
            "causal": options["causal"] != "none",
            "alibi_slopes": None
            if slopes is None
            else torch.from_numpy(slopes).float().to(self.device),
            "scale": options["scale"],
            "is_causal": plain and options["causal"] == "top-left",
            "enable_gqa": call["tensors"]["q"].shape[1] != call["tensors"]["k"].shape[1],
        }
        if "attn_mask" in self.signature.names:
            every["attn_mask"] = None if plain else _visible(call).to(self.device)
        return {name: value for name, value in every.items() if name in self.signature.names}

    def _run(self, call: dict[str, Any], reply: Reply) -> None:
        def given(name: str) -> torch.Tensor:
            return (
                self._swap(torch.from_numpy(call["tensors"][name]))
                .to(self.device, TYPES[call["dtype"]])
                .contiguous()
            )

        def keep(name: str, tensor: torch.Tensor) -> None:
            reply.outputs[name] = tensor.detach().cpu().resolve_neg().double().contiguous().numpy()

        backward = "do" in call["tensors"]
        inputs = {name: given(name).requires_grad_(backward) for name in "qkv"}
        result = self.fn(*inputs.values(), **self._keywords(call))
        parts: list[Any] = list(result) if isinstance(result, tuple | list) else [result]
        o, lse, *_ = parts + [None] * 2
        _expect("O", o, inputs["q"].shape)
        keep("o", self._swap(o))
        if lse is not None:
            _expect("LSE", lse, call["tensors"]["q"].shape[:3])
            keep("lse", lse)
            self.gave_lse = True

        if backward and not o.requires_grad:
            reply.not_run = "O has no gradient; for a forward-only function, pass backward=False"
        elif backward:
            d_o = given("do").to(o)
            gradients = torch.autograd.grad(o, list(inputs.values()), d_o, materialize_grads=True)
            reply.changed += [] if torch.equal(d_o, given("do").to(o)) else ["dO"]
            for name, gradient in zip(inputs, gradients, strict=True):
                keep(f"d{name}", self._swap(gradient))
        reply.changed += [
            name.upper() for name, x in inputs.items() if not torch.equal(x, given(name))
        ]
