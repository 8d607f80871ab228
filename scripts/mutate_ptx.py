"""Removes each barrier and wait from the bundled kernels' PTX, loosens each test of bounds, and
runs every mutant once in the emulator: mutate_ptx.py BUILD

Prints a table. The exit status is 1 unless the unchanged library passes, and each mutant fails.
"""

import sys
from pathlib import Path

from mutants import SOURCES, Mutant, compile_library, judge, statements

HELPERS = ("constant.cuh", "fragments.cuh", "tiles.cuh")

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

STATEMENT = (
    rb"(?P<barrier>bar\.sync\s+0;)"
    rb"|(?P<wait>cp\.async\.wait_all;)"
    rb"|setp\.(?P<test>lt|le|gt|ge)\.[su]\d+\s+%\w+, %\w+, [-%\w]+;"
)
# However nvcc has turned a < b around, this makes it a <= b.
LOOSER = {b"lt": b"le", b"le": b"lt", b"gt": b"ge", b"ge": b"gt"}


def source_line(file: str, line: int) -> str:
    path = SOURCES / file
    return path.read_text().splitlines()[line - 1] if line and path.exists() else ""


def find_mutants(library: bytes) -> list[Mutant]:
    mutants: dict[tuple[object, ...], Mutant] = {}
    for (kernel, head_size), found, lines in statements(library, KERNELS, STATEMENT):
        own = [lines[0], *(line for line in dict.fromkeys(lines[1:]) if line[0] not in HELPERS)]
        if not found["test"]:
            change = "no barrier" if found["barrier"] else "no wait"
            edit = found.start(), b" " * len(found[0])
        elif source_line(*lines[0]).endswith("// guard"):
            change, edit = "loosen", (found.start("test"), LOOSER[found["test"]])
        else:
            continue
        # The copies that unrolling makes of a test are loosened together.
        key = (kernel, change, *own) if change == "loosen" else edit
        cases = [f"x/fp16/d{head_size}/{shape}/normal" for shape in SHAPES]
        mutants.setdefault(key, Mutant(kernel, cases, change, own)).edits.append(edit)
    order = [kernel for kernel, _ in KERNELS.values()]
    return sorted(mutants.values(), key=lambda m: (order.index(m.kernel), m.change))


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    kernels = (r"-DFA2_HEAD_SIZES=64\,96\,128", "-DFA2_GENERAL=false")
    library = compile_library(build, "fa2.cu", "-arch=compute_80", *kernels)
    return judge(
        "Mutants of the bundled kernels' PTX, in fp16",
        build,
        library,
        find_mutants(library),
        "sm_80",
    )


if __name__ == "__main__":
    sys.exit(main())
