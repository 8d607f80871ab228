"""Calls a PyTorch function on one case, for gate/subjects/python/function_subject.cpp."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch

from attncheck import _core, _raising
from attncheck._launches import watch
from attncheck._signature import Signature
from attncheck._views import Memory, same_values

TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
SYMBOLS = {"q": "Q", "k": "K", "v": "V", "do": "dO", "o": "O", "lse": "LSE"}


@dataclass
class Reply:
    failure: str | None = None
    raised: bool = False  # the failure is an exception
    faulted: bool = False  # and that came from an emulated kernel
    unsupported: str | None = None
    not_run: str | None = None
    changed: dict[str, str] = field(default_factory=dict)  # what happened to each tensor
    caveats: list[str] = field(default_factory=list)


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


def _read_call(header: str, values: bytes) -> dict[str, Any]:
    call: dict[str, Any] = json.loads(header)
    call["options"]["window"] = tuple(call["options"]["window"])
    shapes = call["tensors"]
    parts = torch.from_numpy(np.frombuffer(values).copy()).split(
        [math.prod(shape) for shape in shapes.values()]
    )
    call["tensors"] = {name: x.view(shapes[name]) for name, x in zip(shapes, parts, strict=True)}
    return call


def _snapshot(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg().to("cpu", torch.float64, copy=True)


class Caller:
    def __init__(self, fn: Callable[..., Any], signature: Signature, device: str | None) -> None:
        self.fn = fn
        self.signature = signature
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))

    def describe_device(self) -> tuple[str, str]:
        if self.device.type == "cuda" and torch.cuda.is_available():
            return "cuda", torch.cuda.get_device_name(self.device)
        return "cpu", "the CPU" if self.device.type == "cpu" else str(self.device)

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def __call__(self, header: str, values: bytes) -> tuple[str, bytes]:
        """Takes a message and gives one: a header in JSON, and the values of its tensors."""
        call = _read_call(header, values)
        reply = Reply()
        outputs: dict[str, torch.Tensor] = {}  # each (B, H, S, ...)
        training = "do" in call["tensors"]
        with (
            watch(call["settings"]) as launches,
            torch.inference_mode(False),
            torch.set_grad_enabled(training),
        ):
            try:
                self._run(call, outputs, reply)
            except _core.Unmodelled as error:
                reply.not_run = str(error)
            except BadResultError as error:
                reply.failure = _raising.printable(str(error))
            except (Exception, SystemExit) as error:
                if _raising.declines(error):
                    reply.unsupported = _raising.describe(error)
                else:
                    reply.failure = _raising.describe(error)
                    reply.raised = True
                    reply.faulted = isinstance(error, _core.KernelFault)
        if launches.unsanitized:
            reply.caveats.append(
                "the function turned the sanitizer off, so races were not looked for"
            )
        answer = asdict(reply) | asdict(launches) | {"outputs": list(outputs)}
        return json.dumps(answer), b"".join(x.numpy().tobytes() for x in outputs.values())

    def _keywords(self, call: dict[str, Any]) -> dict[str, Any]:
        options, slopes = call["options"], call["tensors"].get("alibi_slopes")
        plain = options["causal"] != "bottom-right" and options["window"] == (-1, -1)
        every = {row["keyword"]: options[row["name"]] for row in _core.OPTIONS} | {
            "causal": options["causal"] != "none",
            "alibi_slopes": None if slopes is None else slopes.float().to(self.device),
            "scale": options["scale"],
            "is_causal": plain and options["causal"] == "top-left",
            "enable_gqa": call["tensors"]["q"].shape[1] != call["tensors"]["k"].shape[1],
        }
        if "attn_mask" in self.signature.names:
            every["attn_mask"] = None if plain else _visible(call).to(self.device)
        return {name: value for name, value in every.items() if name in self.signature.names}

    def _run(self, call: dict[str, Any], outputs: dict[str, torch.Tensor], reply: Reply) -> None:
        dtype = TYPES[call["dtype"]]
        values = {n: x.to(self.device, dtype) for n, x in call["tensors"].items() if n in SYMBOLS}
        memory = Memory(values, call["view"], self.signature.style == "flash", call["huge_padding"])
        d_o = memory.tensors.get("do")
        inputs = {name: memory.tensors[name].requires_grad_(d_o is not None) for name in "qkv"}
        keywords = self._keywords(call)
        result = self.fn(*inputs.values(), **keywords)

        parts: list[Any] = list(result) if isinstance(result, tuple | list) else [result]
        o, lse, *_ = parts + [None] * 2
        _expect("O", o, inputs["q"].shape)
        returned = {"o": memory.swap(o)}
        outputs["o"] = _snapshot(returned["o"])
        if o.element_size() > inputs["q"].element_size():
            reply.caveats.append(f"O was {o.dtype}, which is wider than the inputs")
        if lse is not None:
            _expect("LSE", lse, call["tensors"]["q"].shape[:3])
            returned["lse"] = lse
            outputs["lse"] = _snapshot(lse)

        if d_o is not None and not o.requires_grad:
            reply.not_run = "O has no gradient; for a forward-only function, pass backward=False"
        elif d_o is not None:
            gradients = torch.autograd.grad(
                o, list(inputs.values()), d_o.to(o), materialize_grads=True
            )
            for name, gradient in zip(inputs, gradients, strict=True):
                outputs[f"d{name}"] = _snapshot(memory.swap(gradient))

        reply.changed = {SYMBOLS[name]: what for name, what in memory.changes().items()}
        for name, x in returned.items():
            if not same_values(_snapshot(x), outputs[name]):
                reply.changed[SYMBOLS[name]] = "this output was changed by the backward pass"
        for name, x in self._keywords(call).items():
            if isinstance(x, torch.Tensor) and not same_values(x, keywords[name]):
                reply.changed[name] = "this input was changed"
