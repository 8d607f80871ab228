"""Measures the oracle's and the emulator's speed and memory: cpu.py BUILD RELEASED-BUILD

Things that are compared take turns, and each keeps its best time, so that a busy machine slows
them alike. The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import attncheck

ROUNDS = 7
Timer = Callable[[], float]

# Runs a command from a small process, since a child of this one would count PyTorch's memory.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Benchmark:
    def __init__(self, build: Path, released: Path) -> None:
        self.build = build
        self.released = released
        self.missed = 0

    def timer(
        self, what: str, shape: str, threads: int, released: bool = False, avx512: bool = True
    ) -> float:
        program = (self.released if released else self.build) / "attncheck-timer"
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        if not avx512:
            environment["LD_PRELOAD"] = str((self.build / "libwithout-avx512.so").resolve())
        command = [str(program), what, f"x/fp16/{shape}/normal", "3"]
        return float(subprocess.check_output(command, env=environment).split()[0])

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


def seconds_of(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


def pytorch(backend: SDPBackend, length: int, size: int, threads: int, heads: int = 1) -> float:
    torch.set_num_threads(threads)
    q, k, v, d_o = torch.randn(4, 1, heads, length, size, dtype=torch.float64)
    leaves = [x.requires_grad_() for x in (q, k, v)]
    with sdpa_kernel(backend):
        return seconds_of(
            lambda: torch.autograd.grad(scaled_dot_product_attention(*leaves), leaves, d_o)
        )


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


def reference_call(bench: Benchmark) -> None:
    q, k, v, d_o = torch.randn(4, 1, 2048, 2, 128).half()
    t = best_of_turns(
        {
            "ours": partial(seconds_of, lambda: attncheck.reference(q, k, v, do=d_o)),
            "flash": partial(pytorch, SDPBackend.FLASH_ATTENTION, 2048, 128, 2, heads=2),
        }
    )
    what = "two fp16 heads of 2048 x 128: PyTorch's flash back end over attncheck.reference"
    bench.ratio(what, t["flash"], t["ours"], least=1.3)


def emulator(bench: Benchmark) -> None:
    timer = partial(bench.timer, shape="d128/q2048-k2048-br", threads=1)
    timers: dict[str, Timer] = {what: partial(timer, what) for what in ("values", "sanitize")}
    emulate = partial(timer, "emulate")
    timers |= {
        "emulate": emulate,
        "two threads": partial(emulate, threads=2),
        "released": partial(emulate, released=True),
        "AVX2": partial(emulate, avx512=False),
        "released AVX2": partial(emulate, released=True, avx512=False),
        "released sanitize": partial(timer, "sanitize", released=True),
    }
    t = best_of_turns(timers, 3)
    bench.ratio("causal 2048 x 128: emulation over the values", t["emulate"], t["values"], most=6)
    at = "that emulation, on one thread"
    gain = 1.6 if "avx512bw" in Path("/proc/cpuinfo").read_text() else 1
    bench.ratio(f"{at}: the release over this build", t["released"], t["emulate"], least=gain)
    bench.ratio(f"{at}: the same without AVX-512", t["released AVX2"], t["AVX2"], least=1)
    bench.ratio(
        f"{at}: the same with the sanitizer", t["released sanitize"], t["sanitize"], least=1
    )
    bench.ratio(f"{at}: sanitizer on over off", t["sanitize"], t["emulate"], most=2.5)
    bench.ratio("that emulation: one thread over two", t["emulate"], t["two threads"], least=1.3)

    on, off = (
        bench.command("run", "--device=emulator", "--suite=ci", f"--sanitizer={s}")[0]
        for s in ("on", "off")
    )
    bench.ratio("suite ci: sanitizer on over off", on, off, most=2.5)
    bench.show("suite ci, seconds", on, "", most=120)


def long_context(bench: Benchmark, folder: Path) -> None:
    file = folder / "long.safetensors"
    q, k, v, d_o = torch.randn(4, 1, 1, 32768, 128).half()
    q, k, v = (x.float().requires_grad_() for x in (q, k, v))
    o = scaled_dot_product_attention(q, k, v, is_causal=True)
    d_q, d_k, d_v = torch.autograd.grad(o, (q, k, v), d_o.float())
    tensors = {"q": q, "k": k, "v": v, "do": d_o, "o": o, "dq": d_q, "dk": d_k, "dv": d_v}
    save_file({n: x[0, 0].detach().half().clone() for n, x in tensors.items()}, file)
    for words in (("reference", "-o", folder / "truth.safetensors"), ("check",)):
        seconds, peak = bench.command(*words, file, "--causal=top-left")
        what = f"{words[0]}, causal 32,768 x 128 with gradients, MiB"
        bench.show(what, peak, f"{seconds:.0f} s", most=1024)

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
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    bench = Benchmark(*map(Path, sys.argv[1:]))
    print(f"PyTorch {torch.__version__}. Two threads, unless it says otherwise.\n")
    print("| what | measured | target | from |\n|---|---|---|---|")
    oracle(bench, 2048, 128)
    oracle(bench, 4096, 64)
    reference_call(bench)
    emulator(bench)
    with tempfile.TemporaryDirectory() as folder:
        long_context(bench, Path(folder))
        decode_step(bench, Path(folder))
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
