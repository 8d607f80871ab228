"""Holds each folder to the folders that it may include. Takes the source files as arguments."""

import re
import sys
from pathlib import Path

MODEL = {"oracle", "cases", "gate/model"}
SUBJECTS = MODEL | {"gate/subjects", "gpu/emulator", "include", "results"}
JUDGE = MODEL | {"gate/judge", "results"}
RUN = SUBJECTS | JUDGE | {"gate/run"}
TOOLS = RUN | {"gate/tools", "gradcheck"}
# Each may also use itself and support/.
MAY_USE: dict[str, set[str]] = {
    "support": set(),
    "include": set(),
    "oracle": set(),
    "gradcheck": {"oracle"},
    "cases": {"oracle"},
    "results": {"oracle"},
    "gpu/kernels": {"include"},
    "gpu/emulator": set(),
    "gate/model": MODEL,
    "gate/subjects": SUBJECTS,
    "gate/judge": JUDGE,
    "gate/run": RUN,
    "gate/tools": TOOLS,
    "gate/cli": TOOLS,
    "python": TOOLS,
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
        used = folder_of(header.resolve().relative_to(root.resolve()))
        if used not in {own, "support", *MAY_USE[own]}:
            found.append(f"{source}: {own} may not include {name}")
    return found


def main() -> int:
    found = [line for name in sys.argv[1:] for line in violations(Path.cwd(), Path(name))]
    print("\n".join(found) or f"includes: {len(sys.argv) - 1} files keep to their folders")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
