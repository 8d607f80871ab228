"""Puts a wrapper in the place of each attention function, wherever a model can find it."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch

from attncheck._monitor import readers

FLASH_PACKAGES = ("flash_attn", "flash_attn_interface", "flash_attn_3", "vllm_flash_attn")
FLASH_FUNCTIONS = [
    f"flash_attn{varlen}{packed}_func"
    for varlen in ("", "_varlen")
    for packed in ("", "_qkvpacked", "_kvpacked")
] + ["flash_attn_with_kvcache"]


@dataclass(frozen=True)
class Target:
    fn: Callable[..., Any]
    names: Callable[[Any], tuple[str, ...]]  # gives those of its positional parameters
    read: Callable[[readers.Arguments], readers.Reading]
    is_kernel: bool = True  # and not a function that may call one


# Is given a target, and then the arguments of its call.
Handler = Callable[[Target, tuple[Any, ...], dict[str, Any]], Any]


def _wrap(target: Target, handle: Handler) -> Callable[..., Any]:
    @functools.wraps(target.fn)
    def wrapper(*positional: Any, **keywords: Any) -> Any:
        return handle(target, positional, keywords)

    return wrapper


def _namespaces(model: torch.nn.Module) -> list[dict[str, Any]]:
    """`from ... import` and `self.attend = ...` both make copies of a function's name."""
    holders = [*sys.modules.values(), *model.modules()]
    # PyTorch's own lookups must still find its operator.
    own = [x for x in holders if x is not torch._C._nn]
    return [space for x in own if isinstance(space := getattr(x, "__dict__", None), dict)]


def _targets(model: torch.nn.Module) -> Iterator[Target]:
    # The two differ if somebody has replaced PyTorch's.
    for holder in (torch._C._nn, torch.nn.functional):
        yield Target(holder.scaled_dot_product_attention, readers.sdpa_names, readers.read_sdpa)
    for name, module in list(sys.modules.items()):
        if not set(name.split(".")).isdisjoint(FLASH_PACKAGES):
            found = (getattr(module, "__dict__", {}).get(function) for function in FLASH_FUNCTIONS)
            yield from (Target(fn, readers.own_names, readers.read_flash) for fn in found if fn)
    for name in {type(layer).__module__ for layer in model.modules()}:
        if eager := getattr(sys.modules.get(name), "__dict__", {}).get("eager_attention_forward"):
            yield _interface_target("eager", eager)


def _interface_target(implementation: str, fn: Callable[..., Any]) -> Target:
    read = functools.partial(readers.read_interface, implementation)
    return Target(fn, readers.interface_names, read, is_kernel=False)


@contextmanager
def _replaced(space: dict[str, Any], name: str, wrapper: Any) -> Iterator[None]:
    """What the user puts there meanwhile stays."""
    real, space[name] = space[name], wrapper
    try:
        yield
    finally:
        if space.get(name) is wrapper:
            space[name] = real


@contextmanager
def intercepted(model: torch.nn.Module, handle: Handler) -> Iterator[None]:
    wrappers = {id(target.fn): _wrap(target, handle) for target in _targets(model)}
    with ExitStack() as stack:
        for space in _namespaces(model):
            for name, value in list(space.items()):
                if id(value) in wrappers:
                    stack.enter_context(_replaced(space, name, wrappers[id(value)]))
        if utilities := sys.modules.get("transformers.modeling_utils"):
            real = utilities.AttentionInterface.__getitem__

            def look_up(interface: Any, name: str) -> Callable[..., Any]:
                return _wrap(_interface_target(name, real(interface, name)), handle)

            stack.enter_context(patch.object(utilities.AttentionInterface, "__getitem__", look_up))
        yield
