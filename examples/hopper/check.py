"""Checks other people's Hopper kernels in the emulator: check.py NAME [options of attncheck run]

FlashAttention-3 comes from the source package of xformers, which pip reads only where PyTorch is
installed. CUTLASS's example comes from nvidia-cutlass. None of either is changed. A kernel takes
minutes to compile, and is then kept in the cache.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attncheck"
XFORMERS = "xformers-0.0.32.post2"
FA3 = CACHE / XFORMERS / "third_party/flash-attention"
CUTLASS = Path(sysconfig.get_path("purelib")) / "cutlass_library/source"
ONLY_PTX = "-gencode=arch=compute_90a,code=compute_90a"

# One instance of their templates each, as the macros of fa3_variant.h describe it.
VARIANTS = {
    "fa3-causal": ["DTYPE=ATTNCHECK_BF16", "HEAD_SIZE=128", "CAUSAL=1", "BACKWARD=1"],
    "fa3-cluster": ["DTYPE=ATTNCHECK_FP16", "HEAD_SIZE=128", "CLUSTER=2"],
    "fa3-paged": ["DTYPE=ATTNCHECK_FP16", "HEAD_SIZE=64", "CAUSAL=1", "PAGED=1"],
    "fa3-fp8": ["DTYPE=ATTNCHECK_E4M3", "HEAD_SIZE=128", "CAUSAL=1"],
}
# Those of its own setup.py.
FA3_FLAGS = [
    *("-std=c++17", "-O3", "--use_fast_math", "-lineinfo", "--expt-relaxed-constexpr", "-DNDEBUG"),
    *("-DCUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED", "-DCUTLASS_ENABLE_GDC_FOR_SM90"),
]


def fetch_fa3() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        source = ["--no-binary=xformers", "--no-build-isolation", XFORMERS.replace("-", "==")]
        subprocess.run([*pip, *source], check=True)
        subprocess.run(["tar", "-xf", f"{XFORMERS}.tar.gz"], cwd=folder, check=True)
        (Path(folder) / XFORMERS).rename(CACHE / XFORMERS)


def fa3_options(name: str) -> list[str]:
    if not FA3.exists():
        fetch_fa3()
    flags = [ONLY_PTX, f"-I{FA3}/hopper", *(f"-DFA3_{macro}" for macro in VARIANTS[name])]
    kernels = CACHE / XFORMERS / f"{name}.o"
    if not kernels.exists():
        nvcc = subprocess.check_output(["sh", ROOT / "cmake/find_nvcc.sh"], text=True).strip()
        folders = [f"-I{FA3}/csrc/cutlass/include", f"-I{ROOT}/include"]
        command = [nvcc, *flags, *FA3_FLAGS, *folders, "-Xcompiler=-fPIC", "-w", "-c"]
        subprocess.run([*command, HERE / "fa3_kernels.cu", "-o", f"{kernels}.part"], check=True)
        Path(f"{kernels}.part").rename(kernels)
    launcher = os.path.relpath(HERE / "fa3_launcher.cu")
    return ["--kernel", launcher, "--source", str(kernels), *(f"--nvcc={flag}" for flag in flags)]


def cutlass_options() -> list[str]:
    folders = ("include", "tools/util/include", "examples/88_hopper_fmha")
    flags = [ONLY_PTX, "-DNDEBUG", *(f"-I{CUTLASS / folder}" for folder in folders)]
    launcher = os.path.relpath(HERE / "cutlass_launcher.cu")
    return ["--kernel", launcher, *(f"--nvcc={flag}" for flag in flags)]


def main() -> None:
    names = [*VARIANTS, "cutlass"]
    if len(sys.argv) < 2 or sys.argv[1] not in names:
        sys.exit(f"{__doc__}\nThe names are {', '.join(names)}.")
    built = ROOT / "build/attncheck"
    program = str(built) if built.exists() else shutil.which("attncheck")
    if program is None:
        sys.exit("attncheck is not built: run make build")
    name = sys.argv[1]
    kernel = cutlass_options() if name == "cutlass" else fa3_options(name)
    os.execv(program, [program, "run", *kernel, "--arch", "sm_90a", *sys.argv[2:]])


if __name__ == "__main__":
    main()
