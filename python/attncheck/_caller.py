"""Calls a PyTorch function on one case, for gate/subjects/python/function_subject.cpp."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from attncheck import _core, _raising
from attncheck._arguments import make_arguments
from attncheck._call import Call, read_call
from attncheck._device import Device
from attncheck._jax import EitherFramework
from attncheck._launches import watch
from attncheck._placement import BadResultError, Placement, snapshot
from attncheck._seeding import seeded
from attncheck._signature import Signature
from attncheck._views import same_values

# The gradients that a function need not have, and the feature that each is.
OPTIONAL_GRADIENTS = {"dbias": "bias_gradient", "dsinks": "sink_gradient"}

LOST = (
    "an earlier kernel's fault left this process without its GPU; "
    "`attncheck run --kernel FILE.py:NAME` starts a new one after each fault"
)

# Each as the core holds it, in float64. After appending, the caches are among them.
Outputs = dict[str, torch.Tensor]


@dataclass
class Reply:
    failure: str | None = None
    raised: bool = False  # the failure is an exception
    faulted: bool = False  # and that came from a kernel
    device_lost: bool = False  # this process can use its GPU no more
    unsupported: str | None = None
    not_run: str | None = None
    changed: dict[str, str] = field(default_factory=dict)  # what happened to each tensor
    caveats: list[str] = field(default_factory=list)
    suspected: list[str] = field(default_factory=list)  # features that it may have raised on
    left_out: dict[str, str] = field(default_factory=dict)  # features that it ran without, and why

    @property
    def objection(self) -> str | None:
        """What the function said, if it turned the call down."""
        return self.failure if self.raised and not self.faulted else self.unsupported


def _suspected(signature: Signature, keywords: dict[str, Any]) -> list[str]:
    """The features of the declinable keywords that are in use, or are None and have no default."""
    features = []
    for name, value in keywords.items():
        keyword = signature.passed[name]
        if value is None:
            is_suspect = name in signature.parameters.required
        else:
            is_suspect = not isinstance(value, int) or value != 0
        if keyword.declinable and is_suspect:
            features += [feature for feature in keyword.grants if feature in _core.FEATURES]
    return features


def _differentiate(placed: Placement, o: torch.Tensor, outputs: Outputs, reply: Reply) -> None:
    if not o.requires_grad:
        reply.not_run = "O has no gradient; for a forward-only function, pass backward=False"
        return
    leaves = _leaves(placed)
    d_o = placed.tensors["do"][: len(o)]  # a packed O may lack the spare rows
    gradients = torch.autograd.grad(o, list(leaves.values()), d_o.to(o), allow_unused=True)
    for (name, leaf), gradient in zip(leaves.items(), gradients, strict=True):
        if name not in OPTIONAL_GRADIENTS:
            outputs[name] = placed.read(
                name, torch.zeros_like(leaf) if gradient is None else gradient
            )
        elif gradient is None:
            reply.left_out[OPTIONAL_GRADIENTS[name]] = f"no gradient reached the {name[1:]}"
        else:
            outputs[name] = snapshot(gradient)


def _leaves(placed: Placement) -> dict[str, torch.Tensor]:
    """The inputs whose gradients are wanted, by the gradients' names."""
    return {n: placed.tensors[n[1:]] for n in placed.call.outputs if n not in ("o", "lse")}


def _watched(placed: Placement, keywords: dict[str, Any]) -> dict[str, torch.Tensor]:
    """The tensors that Memory does not watch, each by the name that the function knows it by."""
    unwatched = {id(placed.tensors.get(name)) for name in ("v", *placed.memory.tensors)}
    tensors = {}
    for name, x in [*keywords.items(), *placed.tensors.items()]:
        if isinstance(x, torch.Tensor) and id(x) not in unwatched:
            tensors[name] = x
            unwatched.add(id(x))
    return tensors


class Caller:
    def __init__(self, fn: Callable[..., Any], signature: Signature, device: Device) -> None:
        self.fn = EitherFramework(fn)
        self.signature = signature
        self.device = device
        self.compile_ahead = device.compile_ahead

    def __call__(self, header: str, values: bytes) -> tuple[str, bytes]:
        """Takes a message and gives one: a header in JSON, and the values of its tensors."""
        call = read_call(header, values)
        with (
            watch(call.settings) as launches,
            torch.inference_mode(False),
            torch.set_grad_enabled("do" in call.inputs),
        ):
            outputs, reply = self._answer(call, self.signature)
            if reply.objection and not outputs:
                outputs, reply = self._answer_otherwise(call, reply.objection) or (outputs, reply)
        if launches.unsanitized:
            reply.caveats.append(
                "the function turned the sanitizer off, so races were not looked for"
            )
        answer = asdict(reply) | asdict(launches) | {"outputs": list(outputs)}
        return json.dumps(answer), b"".join(x.numpy().tobytes() for x in outputs.values())

    def _answer_otherwise(self, call: Call, objection: str) -> tuple[Outputs, Reply] | None:
        """Puts the same problem in other words, if there are any and the function takes those."""
        signature = self.signature
        sources = ("cu_seqlens_k", "seqused_k", "block_table")
        if "seqused_k" in call.inputs and all(map(signature.gives, sources)):
            # vLLM's function takes the lengths with pages, and the offsets without, but never both.
            spare = "cu_seqlens_k" if "block_table" in call.inputs else "seqused_k"
            if signature.requires(spare):
                return None
            outputs, reply = self._answer(call, signature.without(spare))
            reply.caveats.append("it raised on cu_seqlens_k with seqused_k, so it got only one")
        elif not call.inputs.keys() & set(sources) and (dense := signature.as_flash()):
            outputs, reply = self._answer(call, dense)
            reply.left_out["varlen" if signature.style_name == "varlen" else "used_lengths"] = (
                objection
            )
        else:
            return None
        return (outputs, reply) if outputs else None

    def _answer(self, call: Call, signature: Signature) -> tuple[Outputs, Reply]:
        outputs: Outputs = {}
        if self.device.is_lost():
            return outputs, Reply(not_run=LOST, device_lost=True)
        reply = Reply()
        try:
            placed = Placement(call, signature, self.device.storage)
            # Other calls are not seeded, or a function could seem deterministic that is not.
            with (
                seeded(call.dropout_seed) if call.options["dropout"] else nullcontext(),
                self.device.holding(list(placed.tensors.values())),
            ):
                self._run(placed, signature, outputs, reply)
        except _core.Unmodelled as error:
            reply.not_run = str(error)
        except BadResultError as error:
            reply.failure = _raising.printable(str(error))
        except (Exception, SystemExit) as error:
            reply.device_lost = self.device.is_lost()
            if _raising.declines(error) and not reply.device_lost:
                reply.unsupported = _raising.describe(error)
            else:
                reply.failure = _raising.describe(error)
                reply.raised = True
                reply.faulted = reply.device_lost or isinstance(error, _core.KernelFault)
        return outputs, reply

    def _run(self, placed: Placement, signature: Signature, outputs: Outputs, reply: Reply) -> None:
        call = placed.call
        for leaf in _leaves(placed).values():
            leaf.requires_grad_()
        positional, keywords = make_arguments(placed, signature)
        reply.suspected = _suspected(signature, keywords)
        watched = _watched(placed, keywords)
        before = {name: x.detach().clone() for name, x in watched.items()}
        result = self.fn(*positional, **keywords)

        parts: list[Any] = list(result) if isinstance(result, tuple | list) else [result]
        o, lse, *_ = parts + [None] * 2
        returned = {"o": o} if lse is None else {"o": o, "lse": lse}
        for name, x in returned.items():
            outputs[name] = placed.read(name, x)
        if o.element_size() > call.outputs["o"].dtype.itemsize:
            reply.caveats.append(f"O was {o.dtype}, which is wider than the inputs")
        if "do" in call.inputs:
            _differentiate(placed, o, outputs, reply)
            for name, x in returned.items():
                if not same_values(placed.read(name, x), outputs[name]):
                    symbol = call.outputs[name].symbol
                    reply.changed[symbol] = "this output was changed by the backward pass"

        for cache in ("k", "v") if call.options["append"] else ():
            outputs[cache] = snapshot(placed.memory.tensors[cache])
            placed.memory.restore(cache)
        reply.changed |= {call.inputs[n].symbol: x for n, x in placed.memory.changes().items()}
        for name, x in watched.items():
            if not same_values(x, before[name]):
                reply.changed[name] = "this input was changed"
