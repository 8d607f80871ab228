"""Measures the Triton driver: the example's smoke suite, and a launch with a large argument."""

# mypy: allow-untyped-decorators

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import torch
import triton
import triton.language as tl

import attncheck

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/python/triton_attention.py"


@triton.jit
def read_one_row(cache: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(cache + at))


def smoke_seconds(cache: str) -> float:
    command = [sys.executable, str(EXAMPLE), "--suite=smoke", "--device=emulator"]
    environment = os.environ | {"XDG_CACHE_HOME": cache}
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def launch_seconds(cache_bytes: int) -> float:
    with attncheck.emulate():
        cache, out = torch.ones(cache_bytes // 4, device="cuda"), torch.empty(128, device="cuda")
        return min(timeit.repeat(lambda: read_one_row[(1,)](cache, out), number=1, repeat=20))


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = smoke_seconds(cache), smoke_seconds(cache)
    print(f"The Triton example's smoke suite: {cold:.1f} s cold, {warm:.1f} s warm")
    small, large = launch_seconds(2**12), launch_seconds(2**29)
    print(f"A launch with 512 MiB over one with 4 KiB: {large / small:.2f} ({large * 1e3:.2f} ms)")


if __name__ == "__main__":
    main()
