"""Measures the oracle's and the emulator's speed and memory against their targets: cpu.py BUILD

Things that are compared take turns, and each keeps its best time, so that a busy machine slows
them alike. The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

ROUNDS = 7
Timer = Callable[[], float]

# Runs a command from a small process, since a child of this one would count PyTorch's memory.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Benchmark:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.missed = 0

    def timer(self, what: str, shape: str, threads: int, runs: int = 3) -> float:
        command = [self.build / "attncheck-timer", what, f"x/fp16/{shape}/normal", runs]
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        return float(subprocess.check_output(list(map(str, command)), env=environment).split()[0])

    def command(self, *words: object) -> tuple[float, float]:
        """The seconds and the peak MiB of an attncheck command, which must pass."""
        start = time.perf_counter()
        environment = os.environ | {"OMP_NUM_THREADS": "2"}
        command = [str(self.build / "attncheck"), *map(str, words)]
        output = subprocess.check_output([sys.executable, "-c", PEAK, *command], env=environment)
        return time.perf_counter() - start, float(output.split()[-1]) / 1024

    def show(
        self, what: str, value: float, detail: str, *, least: float = 0, most: float = 0
    ) -> None:
        met = value >= least if least else value <= most
        self.missed += not met
        target = f">= {least:g}" if least else f"<= {most:g}"
        print(
            f"| {what} | {value:.2f} | {target}{'' if met else ', MISSED'} | {detail} |", flush=True
        )

    def ratio(self, what: str, above: float, below: float, **target: float) -> None:
        self.show(what, above / below, f"{above:.3g} s / {below:.3g} s", **target)


def best_of_turns(timers: dict[str, Timer], rounds: int = ROUNDS) -> dict[str, float]:
    turns = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in timers}


def pytorch(backend: SDPBackend, length: int, size: int, threads: int) -> float:
    torch.set_num_threads(threads)
    q, k, v, d_o = torch.randn(4, 1, 1, length, size, dtype=torch.float64)
    times = []
    for _ in range(3):
        leaves = [x.clone().requires_grad_() for x in (q, k, v)]
        start = time.perf_counter()
        with sdpa_kernel(backend):
            scaled_dot_product_attention(*leaves).backward(d_o)
        times.append(time.perf_counter() - start)
    return min(times)


def oracle(bench: Benchmark, length: int, size: int) -> None:
    shape = f"d{size}/q{length}-k{length}"
    backends = {"math": SDPBackend.MATH, "flash": SDPBackend.FLASH_ATTENTION}
    timers: dict[str, Timer] = {"bounds": partial(bench.timer, "bounds", shape, 2)}
    for n in (1, 2):
        timers[f"values {n}"] = partial(bench.timer, "values", shape, n)
        timers |= {
            f"{name} {n}": partial(pytorch, b, length, size, n) for name, b in backends.items()
        }
    t = best_of_turns(timers)
    at = f"{length} x {size}"
    for n in (1, 2):
        name = min(backends, key=lambda name: t[f"{name} {n}"])
        what = f"{at}: PyTorch's {name} back end over the fast tier, threads: {n}"
        bench.ratio(what, t[f"{name} {n}"], t[f"values {n}"], least=1.3)
    bench.ratio(f"{at}: one thread over two", t["values 1"], t["values 2"], least=1.7)
    bench.ratio(f"{at}: with bounds over values alone", t["bounds"], t["values 2"], most=4)


def emulator(bench: Benchmark) -> None:
    shape = "d128/q2048-k2048-br"
    t = best_of_turns(
        {what: partial(bench.timer, what, shape, 1) for what in ("values", "emulate", "sanitize")},
        3,
    )
    bench.ratio(
        "causal 2048 x 128: emulation over the values, one thread",
        t["emulate"],
        t["values"],
        most=6,
    )
    bench.ratio("that emulation: sanitizer on over off", t["sanitize"], t["emulate"], most=2.5)

    on, off = (
        bench.command("run", "--device=emulator", "--suite=ci", f"--sanitizer={s}")[0]
        for s in ("on", "off")
    )
    bench.ratio("suite ci: sanitizer on over off", on, off, most=2.5)
    bench.show("suite ci, seconds", on, "", most=120)


def long_context(bench: Benchmark, folder: Path) -> None:
    file = folder / "long.safetensors"
    save_file({n: torch.randn(32768, 128).half() for n in ("q", "k", "v", "do")}, file)
    seconds, peak = bench.command("reference", file, "-o", folder / "truth.safetensors")
    bench.show("reference, 32,768 x 128 with gradients, MiB", peak, f"{seconds:.0f} s", most=1024)

    q, k, v = torch.randn(3, 1, 1, 131072, 128).half()
    o = scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True).half()
    save_file({n: x[0, 0].clone() for n, x in {"q": q, "k": k, "v": v, "o": o}.items()}, file)
    seconds, peak = bench.command("check", file, "--causal=top-left", "--rows=256")
    bench.show(
        "check --rows 256, causal 131,072 x 128, seconds", seconds, f"{peak:.0f} MiB", most=10
    )


def decode_step(bench: Benchmark, folder: Path) -> None:
    batch, keys, page = 8, 32768, 16
    pages = batch * keys // page
    q = torch.randn(batch, 1, 32, 128).bfloat16()
    k, v = (torch.randn(pages, page, 8, 128, dtype=torch.bfloat16) for _ in "kv")
    table = torch.randperm(pages, dtype=torch.int32).view(batch, -1)
    o = torch.empty_like(q)
    for b in range(batch):
        rows = (q[b], k[table[b]].flatten(0, 1), v[table[b]].flatten(0, 1))
        q_b, k_b, v_b = (x.float().transpose(0, 1)[None] for x in rows)
        o[b] = scaled_dot_product_attention(q_b, k_b, v_b, enable_gqa=True)[0].transpose(0, 1)
    lengths = torch.full((batch,), keys, dtype=torch.int32)
    file = folder / "decode.safetensors"
    save_file({"q": q, "k": k, "v": v, "o": o, "block_table": table, "seqused_k": lengths}, file)

    seconds, peak = bench.command("check", file)
    size = file.stat().st_size / 2**20
    what = "check of a decode step on 32,768 paged keys"
    bench.show(f"{what}, seconds", seconds, "", most=30)
    bench.show(f"{what}, memory over file", peak / size, f"{peak:.0f} / {size:.0f} MiB", most=3)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    bench = Benchmark(Path(sys.argv[1]))
    print(f"PyTorch {torch.__version__}. Two threads, unless it says otherwise.\n")
    print("| what | measured | target | from |\n|---|---|---|---|")
    oracle(bench, 2048, 128)
    oracle(bench, 4096, 64)
    emulator(bench)
    with tempfile.TemporaryDirectory() as folder:
        long_context(bench, Path(folder))
        decode_step(bench, Path(folder))
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
