"""Follows each attention call of a model through its forward and backward passes."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attncheck._monitor.intercepting import Target
from attncheck._monitor.judging import Judge, usual_profile
from attncheck._monitor.readers import NotUnderstoodError, Reading
from attncheck._monitor.report import Layer, MonitorReport


class Gradients:
    """Waits for dO and for the inputs' gradients. Only autograd's graph keeps it alive."""

    def __init__(self, o: Tensor, inputs: list[Tensor], done: Callable[..., None]) -> None:
        self._done: Callable[..., None] | None = done
        self._found: dict[int, Tensor] = {}
        self._count = len(inputs) + 1
        self._awaited = {n for n, x in enumerate([o, *inputs]) if x.requires_grad}
        for n, x in enumerate([o, *inputs]):
            if x.requires_grad:
                x.register_hook(functools.partial(self._take, n))

    def _take(self, n: int, gradient: Tensor) -> None:
        if self._done is None:
            return
        self._found[n] = gradient
        if self._found.keys() == self._awaited:
            done, found, self._done, self._found = self._done, self._found, None, {}
            done(*(found.get(n) for n in range(self._count)))


def _is_attention(module: torch.nn.Module) -> bool:
    # The fast path of PyTorch's encoder layer is one operator, with the attention inside it.
    is_encoder = isinstance(module, torch.nn.TransformerEncoderLayer)
    return is_encoder or type(module).__name__.lower().endswith("attention")


class Watcher:
    def __init__(
        self, model: torch.nn.Module, report: MonitorReport, judge: Judge, profile: str | None
    ) -> None:
        self._names = {id(x): name or type(x).__name__ for name, x in model.named_modules()}
        self._report = report
        self._judge = judge
        self._profile = profile
        self._is_on = True
        self._is_inside = False  # a call that is being judged, whose own calls are part of it
        self._calls = 0  # all that were seen, nested ones too
        self._fused_calls = 0
        self._ran: dict[int, None] = {}  # the modules that are named for attention and ran
        self._callers: set[int] = set()  # the modules that were running during a call

    def note_module(self, module: torch.nn.Module, *_: Any) -> None:
        if id(module) in self._names and _is_attention(module):
            self._ran[id(module)] = None

    def finish(self) -> None:
        self._is_on = False
        for module in (x for x in self._ran if x not in self._callers):
            self._report.layer(self._names[module]).conclude(
                "undecided", "it ran, but through no attention function that monitor() knows"
            )

    def _running_layer(self) -> Layer | None:
        """The innermost of the model's modules on the stack. Hooks would change what some run."""
        running = []
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            if frame.f_code.co_varnames[:1] == ("self",):
                running.append(id(frame.f_locals.get("self")))
        running = [module for module in running if module in self._names]
        self._callers.update(running)
        return self._report.layer(self._names[running[0]]) if running else None

    def handle(self, target: Target, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self._fused_calls += target.is_kernel
        layer = self._running_layer() if self._is_on and not self._is_inside else None
        if layer is None:
            return target.fn(*positional, **keywords)
        self._calls += 1
        names = target.names(target.fn)
        given = dict(zip(names, positional, strict=False)) | keywords
        try:
            reading = target.read(given)
        except NotUnderstoodError as reason:
            before = self._calls
            result = target.fn(*positional, **keywords)
            if self._calls == before:  # or else the call that it made has been judged
                layer.conclude("undecided", f"a call was not judged: {reason}")
            return result

        # A view of its own gets only the gradient that comes through this call.
        views = {n: given[n].view_as(given[n]) for n in reading.inputs if given[n].requires_grad}
        arguments = [
            views.get(names[n], x) if n < len(names) else x for n, x in enumerate(positional)
        ]
        before, self._is_inside = self._fused_calls, True
        try:
            result = target.fn(*arguments, **{n: views.get(n, x) for n, x in keywords.items()})
            o = result[0] if isinstance(result, tuple | list) else result
            is_fused = reading.is_fused or self._fused_calls > before
            reading.keywords["profile"] = self._profile or usual_profile(o, is_fused)
            self._follow(layer, reading, [views.get(n, given[n]) for n in reading.inputs], o)
        finally:
            self._is_inside = False
        return result

    def _follow(self, layer: Layer, reading: Reading, inputs: list[Tensor], o: Tensor) -> None:
        sources = [x.detach() for x in inputs]
        given = reading.keywords | dict(zip("qkv", reading.split(*sources), strict=True))
        given["o"] = reading.arrange(o.detach())
        self._judge.judge(layer, given)
        if not o.requires_grad or not any(x.requires_grad for x in inputs):
            return
        given["o"] = given["o"].clone()  # the model may yet change it in place

        def judge_backward(d_o: Tensor, *gradients: Tensor | None) -> None:
            if not self._is_on:
                return
            if sum(given[name].numel() for name in "qkv") != sum(x.numel() for x in sources):
                layer.conclude("undecided", "its gradients are summed over a broadcast batch")
                return
            # A tensor that needs no gradient has none to judge.
            pairs = list(zip(gradients, sources, strict=True))
            found = reading.split(*(x if g is None else g.detach() for g, x in pairs))
            known = reading.split(*(torch.tensor(g is not None).expand(x.shape) for g, x in pairs))
            outputs = {f"d{n}": g for n, g, k in zip("qkv", found, known, strict=True) if k.any()}
            self._judge.judge(layer, given | outputs | {"do": reading.arrange(d_o.detach())})

        Gradients(o, inputs, judge_backward)
