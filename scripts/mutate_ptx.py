"""Removes each barrier and wait from the bundled kernels' PTX, loosens each test of bounds, and
runs every mutant once in the emulator: mutate_ptx.py BUILD

Prints a table. The exit status is 1 unless the unchanged library passes, and each mutant fails.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "gpu/kernels"
HELPERS = ("constant.cuh", "fragments.cuh", "tiles.cuh")
SANITIZER = ("memory", "uninitialised", "race", "synchronisation")

# The cases are the same for every mutant of a kernel. Sizes are off the tiles, and the head sizes
# below the kernels'.
SHAPES = ("q150-k150-h2x1-split1", "q70-k200-split2", "q20-k40-br")
KERNELS = {
    "forward_kernelI6__halfLi64ELb0E": ("forward, 64", 56),
    "forward_kernelI6__halfLi128ELb0E": ("forward, 128", 120),
    "backward_kernelI6__halfLi64ELb0ELb0E": ("backward, 64", 56),
    "backward_kernelI6__halfLi96ELb0ELb0E": ("backward, 96", 88),
    "backward_kernelI6__halfLi128ELb1ELb0E": ("backward, 128", 120),
    "merge_kernelI6__halfLi64E": ("merge, 64", 56),
    "prepare_kernelI6__halfE": ("prepare", 56),
    "finish_dq_kernelI6__halfE": ("finish dQ", 56),
}

Point = tuple[int, ...]  # file, line and column
ENTRY = re.compile(rb"\.entry (\w+)\(.*?\n\}\n", re.DOTALL)
STATEMENT = re.compile(
    rb"\.loc\s+(?P<at>\d+ \d+ \d+)(?:, function_name \S+, inlined_at (?P<caller>\d+ \d+ \d+))?"
    rb"|(?P<barrier>bar\.sync\s+0;)"
    rb"|(?P<wait>cp\.async\.wait_all;)"
    rb"|setp\.(?P<test>lt|le|gt|ge)\.[su]\d+\s+%\w+, %\w+, [-%\w]+;"
)
# However nvcc has turned a < b around, this makes it a <= b.
LOOSER = {b"lt": b"le", b"le": b"lt", b"gt": b"ge", b"ge": b"gt"}


@dataclass
class Mutant:
    kernel: str
    head_size: int
    change: str
    lines: list[tuple[str, int]]  # innermost first
    edits: list[tuple[int, bytes]] = field(default_factory=list)


def compile_library(build: Path) -> bytes:
    """The kernels that are mutated, with PTX that is not compressed and can be edited in place."""
    cache = (build / "CMakeCache.txt").read_text()
    nvcc = cache.split("ATTNCHECK_NVCC:FILEPATH=")[1].splitlines()[0]
    flags = ["-arch=compute_80", "-lineinfo", "--no-compress", "-cudart=shared", "-shared"]
    flags += ["-Xcompiler=-fPIC", f"-I{ROOT}/include"]
    flags += [r"-DFA2_HEAD_SIZES=64\,96\,128", "-DFA2_GENERAL=false"]
    with tempfile.TemporaryDirectory() as name:
        library = Path(name) / "fa2.so"
        subprocess.run([nvcc, *flags, SOURCES / "fa2.cu", "-o", library], check=True)
        return library.read_bytes()


def source_line(file: str, line: int) -> str:
    path = SOURCES / file
    return path.read_text().splitlines()[line - 1] if line and path.exists() else ""


def changes(
    library: bytes, entry: re.Match[bytes]
) -> Iterator[tuple[str, tuple[Point, ...], int, bytes]]:
    """Each possible edit of a kernel, with the points in the source that it is from."""
    chains: dict[Point, tuple[Point, ...]] = {}
    chain: tuple[Point, ...] = ()
    for found in STATEMENT.finditer(library, entry.start(), entry.end()):
        if found["at"]:
            at, caller = (tuple(map(int, (found[n] or b"").split())) for n in ("at", "caller"))
            chain = chains[at] = (at, *chains.get(caller, ()))
        elif found["test"]:
            yield "loosen", chain, found.start("test"), LOOSER[found["test"]]
        else:
            change = "no barrier" if found["barrier"] else "no wait"
            yield change, chain, found.start(), b" " * len(found[0])


def find_mutants(library: bytes) -> list[Mutant]:
    files = {
        int(n): Path(name.decode()).name
        for n, name in re.findall(rb'\.file\s+(\d+) "(.*?)"', library)
    }
    mutants: dict[tuple[object, ...], Mutant] = {}
    for entry in ENTRY.finditer(library):
        for part, (kernel, head_size) in KERNELS.items():
            if part.encode() not in entry[1]:
                continue
            for change, chain, offset, text in changes(library, entry):
                lines = [(files[file], line) for file, line, _ in chain]
                if change == "loosen" and not source_line(*lines[0]).endswith("// guard"):
                    continue
                # The copies that unrolling makes of a test are loosened together.
                own = [
                    lines[0],
                    *(line for line in dict.fromkeys(lines[1:]) if line[0] not in HELPERS),
                ]
                key = (kernel, change, *own) if change == "loosen" else (offset,)
                mutants.setdefault(key, Mutant(kernel, head_size, change, own)).edits.append(
                    (offset, text)
                )
    order = [kernel for kernel, _ in KERNELS.values()]
    return sorted(mutants.values(), key=lambda m: (order.index(m.kernel), m.change))


def failed_checks(
    build: Path, library: bytes, head_size: int, edits: list[tuple[int, bytes]]
) -> set[str]:
    changed = bytearray(library)
    for offset, text in edits:
        changed[offset : offset + len(text)] = text
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "mutant.so").write_bytes(changed)
        cases = [f"--case=x/fp16/d{head_size}/{shape}/normal" for shape in SHAPES]
        options = ["--device=emulator", "--jobs=1", "--no-diagnosis", f"--out={folder}"]
        command = [build / "attncheck", "run", "--kernel", folder / "mutant.so", *options, *cases]
        status = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL).returncode
        if status not in (0, 1):
            sys.exit(f"attncheck gave no verdict on a mutant: status {status}")
        report = json.loads((folder / "report.json").read_text())
    return {finding["check"] for case in report["cases"] for finding in case["findings"]}


def row(mutant: Mutant, checks: set[str]) -> str:
    place = " < ".join(f"{file}:{line}" for file, line in mutant.lines)
    sanitizer = ", ".join(check for check in SANITIZER if check in checks)
    others = ", ".join(sorted(checks - set(SANITIZER)))
    if not checks:
        others = "MISSED"
    return f"| {mutant.kernel} | {mutant.change} | {place} | {sanitizer} | {others} |"


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    library = compile_library(build)
    mutants = find_mutants(library)
    sizes = {mutant.head_size for mutant in mutants}
    if not mutants or any(failed_checks(build, library, size, []) for size in sizes):
        sys.exit("the library has no PTX to change, or fails as it is")
    with ThreadPoolExecutor(2) as pool:
        found = list(
            pool.map(lambda m: failed_checks(build, library, m.head_size, m.edits), mutants)
        )

    caught = sum(map(bool, found))
    alone = sum(bool(checks) and checks <= set(SANITIZER) for checks in found)
    missed = len(mutants) - caught
    print("# Mutants of the bundled kernels' PTX\n")
    print(
        f"{len(mutants)} mutants, in fp16: {caught} caught, {alone} of them by the sanitizer alone;"
    )
    print(f"{missed} missed.\n")
    print("| kernel, head size | change | line | sanitizer | other checks |\n|---|---|---|---|---|")
    print("\n".join(map(row, mutants, found)))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
