"""Holds each folder to the folders that it may include. Takes the source files as arguments."""

import re
import sys
from pathlib import Path

MAY_USE: dict[str, set[str]] = {
    "include": set(),
    "oracle": set(),
    "gradcheck": {"oracle"},
    "cases": {"oracle"},
    "results": {"oracle"},
    "gpu/kernels": {"include"},
    "gpu/emulator": set(),
    "gate": {"include", "oracle", "gradcheck", "cases", "results", "gpu/emulator"},
    "python": {"gate", "oracle", "cases", "results", "gpu/emulator"},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def folder_of(path: Path) -> str | None:
    return next((folder for folder in MAY_USE if path.is_relative_to(folder)), None)


def violations(root: Path, source: Path) -> list[str]:
    """`source` is relative to `root`."""
    own = folder_of(source)
    if own is None:
        return (
            []
            if source.parts[0] in ("tests", "examples", "benchmarks")
            else [f"{source}: unknown folder"]
        )
    found = []
    for name in INCLUDE.findall((root / source).read_text(encoding="utf-8")):
        places = [
            root / base / name for base in (source.parent, "", "include", "include/stand_ins")
        ]
        header = next((place for place in places if place.is_file()), None)
        if header is None:
            continue
        if folder_of(header.resolve().relative_to(root.resolve())) not in {own, *MAY_USE[own]}:
            found.append(f"{source}: {own} may not include {name}")
    return found


def main() -> int:
    found = [line for name in sys.argv[1:] for line in violations(Path.cwd(), Path(name))]
    print("\n".join(found) or f"includes: {len(sys.argv) - 1} files keep to their folders")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
