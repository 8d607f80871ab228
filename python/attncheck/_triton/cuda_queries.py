"""Makes torch.cuda describe the emulated GPU, since launchers choose their tiles by it."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from attncheck._triton import gpu
from attncheck._triton.driver import MOST_THREADS, REGISTERS
from attncheck._triton.launcher import WARP_SIZE

DEFAULT_SHARED_BYTES = 48 << 10


def _properties() -> SimpleNamespace:
    architecture = gpu.current().architecture
    return SimpleNamespace(
        name=architecture.description,
        major=architecture.capability // 10,
        minor=architecture.capability % 10,
        total_memory=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        multi_processor_count=architecture.multiprocessors,
        max_threads_per_multi_processor=architecture.threads_per_multiprocessor,
        max_threads_per_block=MOST_THREADS,
        regs_per_multiprocessor=REGISTERS,
        shared_memory_per_block=DEFAULT_SHARED_BYTES,
        shared_memory_per_block_optin=architecture.most_shared_bytes,
        shared_memory_per_multiprocessor=architecture.shared_kib_per_multiprocessor << 10,
        L2_cache_size=architecture.l2_mib << 20,
        warp_size=WARP_SIZE,
    )


def _stream() -> SimpleNamespace:
    """Every launch has ended when it returns, so there is nothing to wait for."""
    return SimpleNamespace(cuda_stream=0, device=torch.device("cuda", 0), synchronize=lambda: None)


# There is one device, so these need none of their arguments.
QUERIES: dict[str, Callable[[], Any]] = {
    "is_available": lambda: True,
    "is_bf16_supported": lambda: True,
    "is_current_stream_capturing": lambda: False,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "set_device": lambda: None,
    "_exchange_device": lambda: 0,  # these two are behind `with torch.cuda.device(...)`
    "_maybe_exchange_device": lambda: 0,
    "synchronize": lambda: None,
    "current_stream": _stream,
    "default_stream": _stream,
    "get_device_properties": _properties,
    "get_device_name": lambda: _properties().name,
    "get_device_capability": lambda: (_properties().major, _properties().minor),
    "get_rng_state": torch.get_rng_state,
}
# Random tensors come from the CPU's generator.
SETTERS: dict[str, Callable[[Any], Any]] = {
    "manual_seed": torch.default_generator.manual_seed,
    "set_rng_state": torch.set_rng_state,
}


def _stand_in(name: str) -> Callable[..., Any]:
    real = getattr(torch.cuda, name)

    @functools.wraps(real)
    def answer(*arguments: Any, **keywords: Any) -> Any:
        if not gpu.is_in_use():  # a module that was imported meanwhile may have kept this
            return real(*arguments, **keywords)
        if name in SETTERS:
            SETTERS[name](*[*arguments, *keywords.values()][:1])
            return None
        return QUERIES[name]()

    return answer


@contextmanager
def installed() -> Iterator[None]:
    stand_ins: dict[str, Any] = {name: _stand_in(name) for name in [*QUERIES, *SETTERS]}
    with patch.multiple(torch.cuda, **stand_ins):
        yield
