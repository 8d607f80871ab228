"""Edits the PTX in a library of the bundled kernels, and runs the result in the emulator."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "gpu/kernels"
SANITIZER = ("memory", "uninitialised", "race", "synchronisation")

ENTRY = re.compile(rb"\.entry (\w+)\(.*?\n\}\n", re.DOTALL)
LOCATION = (
    rb"\.loc\s+(?P<at>\d+ \d+ \d+)(?:, function_name \S+, inlined_at (?P<caller>\d+ \d+ \d+))?"
)

Lines = list[tuple[str, int]]  # of the source, innermost first
Kernel = TypeVar("Kernel")


@dataclass
class Mutant:
    kernel: str
    cases: list[str]
    change: str
    lines: Lines
    edits: list[tuple[int, bytes]] = field(default_factory=list)
    equivalent: str = ""  # why the change does no harm, if it does none


def compile_library(build: Path, source: str, *flags: str) -> bytes:
    """With PTX that is not compressed, and can be edited in place."""
    cache = (build / "CMakeCache.txt").read_text()
    nvcc = cache.split("ATTNCHECK_NVCC:FILEPATH=")[1].splitlines()[0]
    common = ["-lineinfo", "--no-compress", "-cudart=shared", "-shared", "-Xcompiler=-fPIC"]
    with tempfile.TemporaryDirectory() as name:
        library = Path(name) / "kernel.so"
        command = [nvcc, *flags, *common, f"-I{ROOT}/include", SOURCES / source, "-o", library]
        subprocess.run(list(map(str, command)), check=True)
        return library.read_bytes()


def statements(
    library: bytes, kernels: Mapping[str, Kernel], pattern: bytes
) -> Iterator[tuple[Kernel, re.Match[bytes], Lines]]:
    """Each match of a pattern in the kernels whose names contain one of the keys."""
    files = {
        int(n): Path(name.decode()).name
        for n, name in re.findall(rb'\.file\s+(\d+) "(.*?)"', library)
    }
    statement = re.compile(LOCATION + b"|" + pattern)
    for entry in ENTRY.finditer(library):
        for kernel in (k for part, k in kernels.items() if part.encode() in entry[1]):
            chains: dict[bytes, Lines] = {}
            lines: Lines = []
            for found in statement.finditer(library, entry.start(), entry.end()):
                if not found["at"]:
                    yield kernel, found, lines
                    continue
                file, line, _ = map(int, found["at"].split())
                lines = chains[found["at"]] = [
                    (files[file], line),
                    *chains.get(found["caller"], []),
                ]


def failed_checks(build: Path, library: bytes, mutant: Mutant, arch: str) -> set[str]:
    changed = bytearray(library)
    for offset, text in mutant.edits:
        changed[offset : offset + len(text)] = text
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "mutant.so").write_bytes(changed)
        options = [f"--arch={arch}", "--jobs=1", "--no-diagnosis", f"--out={folder}"]
        options += [f"--case={case}" for case in mutant.cases]
        command = [build / "attncheck", "run", "--kernel", folder / "mutant.so", *options]
        status = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL).returncode
        if status not in (0, 1):
            sys.exit(f"attncheck gave no verdict on a mutant: status {status}")
        report = json.loads((folder / "report.json").read_text())
    return {finding["check"] for case in report["cases"] for finding in case["findings"]}


def _row(mutant: Mutant, checks: set[str]) -> str:
    place = " < ".join(f"{file}:{line}" for file, line in mutant.lines)
    sanitizer = ", ".join(check for check in SANITIZER if check in checks)
    others = ", ".join(sorted(checks - set(SANITIZER)))
    if mutant.equivalent:
        others = "FALSE ALARM" if checks else f"equivalent: {mutant.equivalent}"
    elif not checks:
        others = "MISSED"
    return f"| {mutant.kernel} | {mutant.change} | {place} | {sanitizer} | {others} |"


def judge(title: str, build: Path, library: bytes, mutants: list[Mutant], arch: str) -> int:
    """Runs each mutant, prints the table, and returns the exit status."""

    def checks_of(mutant: Mutant) -> set[str]:
        return failed_checks(build, library, mutant, arch)

    unchanged = {tuple(m.cases): Mutant(m.kernel, m.cases, "", []) for m in mutants}
    if not mutants or any(map(checks_of, unchanged.values())):
        sys.exit("the library has no PTX to change, or fails as it is")
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(checks_of, mutants))

    caught = sum(map(bool, found))
    alone = sum(bool(checks) and checks <= set(SANITIZER) for checks in found)
    outcomes = list(zip(mutants, found, strict=True))
    equivalent = sum(bool(mutant.equivalent) and not checks for mutant, checks in outcomes)
    print(f"# {title}\n")
    print(f"{len(mutants)} mutants: {caught} caught, {alone} of them by the sanitizer alone;")
    print(f"{equivalent} equivalent, and {len(mutants) - caught - equivalent} missed.\n")
    print("| kernel | change | line | sanitizer | other checks |\n|---|---|---|---|---|")
    print("\n".join(map(_row, mutants, found)))
    return 0 if all(bool(checks) != bool(mutant.equivalent) for mutant, checks in outcomes) else 1
