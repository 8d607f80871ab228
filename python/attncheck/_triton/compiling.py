"""Compiles kernels to PTX, into a cache that real runs never read, and on every processor."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any
from unittest.mock import patch

import triton
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime.jit import JITFunction

compiled: list[str] = []  # the kernels that were not in the cache
_ahead = Event()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attncheck/triton"


def _keep_ptx(_: Any, ptx: str, metadata: dict[str, Any], *__: Any) -> bytes:
    """Takes the place of ptxas, which is slow, and whose output is of no use here."""
    compiled.append(metadata["name"])
    print(f"attncheck: compiled {metadata['name']} ({len(compiled)} so far)", file=sys.stderr)
    return ptx.encode()


@contextmanager
def installed() -> Iterator[None]:
    real_hash = CUDABackend.hash
    with (
        patch.object(CUDABackend, "make_cubin", _keep_ptx),
        # So no real run may find these, even if the user's code chooses another folder.
        patch.object(CUDABackend, "hash", lambda backend: f"{real_hash(backend)}-attncheck"),
        # Setting the knobs in the usual way would pass them on to child processes.
        patch.dict(vars(triton.knobs.cache), dir=str(cache_folder()), manager_class=None),
    ):
        yield


class _Pool(ThreadPoolExecutor):
    """Triton waits for every job that it gave out, so after Ctrl-C the rest fail at once."""

    is_stopped = False

    def submit(self, job: Any, /, *_: Any, **__: Any) -> Future[Any]:
        def run() -> Any:
            if self.is_stopped:
                raise InterruptedError
            return job()

        return super().submit(run)


def is_ahead() -> bool:
    return _ahead.is_set()


@contextmanager
def ahead() -> Iterator[None]:
    """Inside this, a launch only starts its kernel's compilation. Leaving waits for them all."""
    real_run = JITFunction.run

    def run(kernel: JITFunction, *arguments: Any, **keywords: Any) -> Any:
        return real_run(kernel, *arguments, **keywords | {"warmup": True})

    with _Pool(len(os.sched_getaffinity(0))) as pool:
        try:
            # A kernel that does not compile raises again in the case that launches it.
            with triton.AsyncCompileMode(pool, ignore_errors=True):
                try:
                    with patch.object(JITFunction, "run", run):
                        _ahead.set()
                        yield
                except BaseException:
                    pool.is_stopped = True
                    raise
        finally:
            pool.is_stopped = True
            _ahead.clear()
