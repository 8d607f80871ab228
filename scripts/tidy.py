"""Runs clang-tidy on every source of a build: tidy.py BUILD CACHE.

A clean result is remembered under a hash of the source, the project's headers that it reaches, its
flags, the configuration and the tool's version.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check_includes import INCLUDE

TIDY = "clang-tidy-22"
# Device code has no std::array, and branch-clone cannot tell two asm statements apart.
CUDA_EXEMPTIONS = "-modernize-avoid-c-arrays,-bugprone-branch-clone"
ROOT = Path(__file__).resolve().parent.parent
STAND_INS = ROOT / "include/stand_ins"
# For a clang-tidy that comes without omp.h.
OPENMP_HEADER_FOLDER = subprocess.getoutput("g++ -print-file-name=include")


def clang_flags(source: Path, command: str) -> list[str]:
    """From the build's own command line, which for CUDA is nvcc's."""
    words = shlex.split(command.replace("-isystem=", "-isystem ").replace("-isystem ", "-isystem"))
    flags = [
        w for w in words if w.startswith(("-I", "-isystem", "-D", "-std=", "-march", "-fopenmp"))
    ]
    if source.suffix != ".cu":
        return [*flags, f"-idirafter{OPENMP_HEADER_FOLDER}"]
    toolkit = next(Path(word) for word in words if word.endswith("nvcc")).resolve().parent.parent
    return [
        *flags,
        "-std=c++17",
        f"--cuda-path={toolkit}",
        f"-isystem{toolkit}/include/cccl",
        "--cuda-gpu-arch=sm_80",
        "--cuda-host-only",
        "-Wno-unknown-cuda-version",
    ]


def reach(source: Path, seen: set[Path]) -> set[Path]:
    seen.add(source)
    for name in INCLUDE.findall(source.read_text(encoding="utf-8")):
        for header in (
            source.parent / name,
            ROOT / name,
            ROOT / "include" / name,
            STAND_INS / name,
        ):
            if header.is_file() and header not in seen:
                reach(header, seen)
    return seen


def fingerprint(source: Path, flags: list[str], version: str) -> str:
    configurations = [folder / ".clang-tidy" for folder in source.parents]
    digest = hashlib.sha256(
        (version + CUDA_EXEMPTIONS + " ".join(flags).replace(str(ROOT), "")).encode()
    )
    for path in [*sorted(reach(source, set())), *filter(Path.is_file, configurations)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check(source: Path, command: str, cache: Path, version: str) -> bool:
    flags = clang_flags(source, command)
    mark = cache / fingerprint(source, flags, version)
    if mark.exists():
        return True
    checks = [f"--checks={CUDA_EXEMPTIONS}"] if source.suffix == ".cu" else []
    result = subprocess.run(
        [TIDY, "--quiet", *checks, f"--header-filter=^{ROOT}/", source, "--", *flags],
        capture_output=True,
        text=True,
    )
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, cache = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"], text=True)
    commands = {
        Path(entry["file"]).resolve(): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if Path(entry["file"]).is_relative_to(ROOT)
        and not Path(entry["file"]).is_relative_to(build)
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = list(
            pool.map(lambda item: check(item[0], item[1], cache, version), commands.items())
        )
    print(f"clang-tidy: {sum(clean)} of {len(clean)} files are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
