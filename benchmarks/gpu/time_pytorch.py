"""Times PyTorch's flash and cuDNN back ends on the shapes of a bench.json: time_pytorch.py IN OUT

The method is that of `attncheck bench`. PyTorch's flash back end is the official FlashAttention-2.
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

Json = dict[str, Any]
BACKENDS = {"flash": SDPBackend.FLASH_ATTENTION, "cudnn": SDPBackend.CUDNN_ATTENTION}
DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
REPEATS = 30
WARM_SECONDS = 0.1
# Python takes longer to launch a small kernel than the GPU to run it. The runs queue up behind this
# many idle cycles, so that the events time the GPU alone.
HEAD_START_CYCLES = 40_000_000


def time_runs(run: Callable[[], object]) -> Json:
    run()  # cuDNN builds its plan
    start, runs = time.monotonic(), 0
    while runs < 3 or time.monotonic() - start < WARM_SECONDS:
        run()
        torch.cuda.synchronize()
        runs += 1
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(REPEATS)]
    torch.cuda._sleep(HEAD_START_CYCLES)
    for before, after in events:
        before.record()
        run()
        after.record()
    torch.cuda.synchronize()
    times = sorted(before.elapsed_time(after) for before, after in events)
    return {
        "runs": REPEATS,
        "median_ms": statistics.median(times),
        "p95_ms": times[math.ceil(0.95 * REPEATS) - 1],
    }


def time_backend(problem: Json, backend: SDPBackend, device: str = "cuda") -> Json:
    square = problem["queries"] == problem["keys"]
    if "softcap" in problem or (problem["causal"] == "bottom-right" and not square):
        return {"error": "scaled_dot_product_attention has no such option"}

    def tensor(rows: str, heads: str) -> Any:
        shape = [problem[name] for name in ("batch", rows, heads, "head_size")]
        return torch.randn(shape, dtype=DTYPES[problem["dtype"]], device=device).transpose(1, 2)

    leaves = [tensor("queries", "heads"), tensor("keys", "kv_heads"), tensor("keys", "kv_heads")]
    d_o = tensor("queries", "heads")
    for leaf in leaves:
        leaf.requires_grad_()

    def forward() -> Any:
        q, k, v = leaves
        grouped = problem["heads"] != problem["kv_heads"]
        return scaled_dot_product_attention(
            q, k, v, is_causal=problem["causal"] != "none", enable_gqa=grouped
        )

    result: Json = {}
    try:
        with sdpa_kernel(backend):
            o = forward()
            result["operator"] = o.grad_fn.name()  # what really ran
            result["forward"] = time_runs(forward)
            result["backward"] = time_runs(
                lambda: torch.autograd.grad(o, leaves, d_o, retain_graph=True)
            )
    except RuntimeError as error:  # this back end does not take the shape
        result["error"] = str(error)
    return result


def main(source: Path, target: Path) -> None:
    if not torch.cuda.is_available():
        sys.exit("this PyTorch sees no GPU")
    cases = json.loads(source.read_text())["cases"]
    results: Json = {
        "versions": {"pytorch": torch.__version__, "cudnn": torch.backends.cudnn.version()},
        "cases": {},
    }
    for name, backend in BACKENDS.items():
        for case in cases:
            results["cases"].setdefault(case["id"], {})[name] = time_backend(
                case["problem"], backend
            )
            draft = target.with_suffix(".tmp")
            draft.write_text(json.dumps(results, indent=1))
            draft.replace(target)
    if not any("forward" in case["flash"] for case in results["cases"].values()):
        sys.exit(f"the flash back end took no shape; {target} says why")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
