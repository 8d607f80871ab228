"""Lets a JAX function be called as a PyTorch one is, with its gradients from jax.vjp."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch


def _is_jax(value: Any) -> bool:
    first = value[0] if isinstance(value, tuple | list) and value else value
    return "jax" in sys.modules and isinstance(first, sys.modules["jax"].Array)


def _to_jax(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return sys.modules["jax"].numpy.from_dlpack(value.detach().contiguous(), copy=True)


def _to_torch(value: Any) -> Any:
    return torch.from_dlpack(value).clone() if _is_jax(value) else value


class _Vjp(torch.autograd.Function):  # type: ignore[misc]
    """Gives an O that JAX has computed the gradient that JAX has for it."""

    @staticmethod
    def forward(context: Any, o: Any, pull_back: Any, *_: torch.Tensor) -> Any:
        context.pull_back = pull_back
        return _to_torch(o)

    @staticmethod
    def backward(context: Any, d_o: torch.Tensor) -> Any:
        return None, None, *map(_to_torch, context.pull_back(_to_jax(d_o)))


def _call(fn: Callable[..., Any], positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    given: dict[Any, Any] = dict(enumerate(positional)) | keywords
    leaves = {name: x for name, x in given.items() if getattr(x, "requires_grad", False)}

    def split(*values: Any) -> tuple[Any, list[Any]]:
        every = {n: _to_jax(x) for n, x in given.items()} | dict(zip(leaves, values, strict=True))
        result = fn(*(every[n] for n in range(len(positional))), **{n: every[n] for n in keywords})
        o, *rest = result if isinstance(result, tuple | list) else [result]
        return o, rest

    if not leaves:
        o, rest = split()
        return _to_torch(o), *map(_to_torch, rest)
    o, pull_back, rest = sys.modules["jax"].vjp(split, *map(_to_jax, leaves.values()), has_aux=True)
    return _Vjp.apply(o, pull_back, *leaves.values()), *map(_to_torch, rest)


def _is_about_the_arguments(error: Exception) -> bool:
    """Whether it is what a PyTorch function raises on JAX's arrays."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    return isinstance(error, AttributeError | TypeError) and not modules[-1].startswith("jax")


class EitherFramework:
    """No signature shows which arrays a function takes, so the first call that works decides."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self._fn = fn
        self.is_jax: bool | None = None

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        if self.is_jax:
            return _call(self._fn, positional, keywords)
        if self.is_jax is False or "jax" not in sys.modules:
            return self._fn(*positional, **keywords)
        first = None
        try:
            result = self._fn(*positional, **keywords)
            if not _is_jax(result):
                self.is_jax = False
                return result
        except Exception as error:
            first = error
        try:
            result = _call(self._fn, positional, keywords)
        except Exception as error:
            raise (first if first and _is_about_the_arguments(error) else error) from None
        self.is_jax = True
        return result
