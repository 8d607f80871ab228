"""Removes or weakens each wait, arrival, fence and count in the PTX of the bundled Hopper kernel,
and runs every mutant once in the emulator: mutate_hopper.py BUILD

Prints a table. The exit status is 1 unless the unchanged library and the equivalent mutants pass,
and each other mutant fails.
"""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from mutants import SOURCES, Lines, Mutant, compile_library, judge, statements

HELPERS = ("async.cuh", "wgmma.cuh", "constant.cuh")
KERNELS = {"forward_kernelI6__halfLi128E": "fp16", "forward_kernelI13__nv_fp8_e4m3Li128E": "e4m3"}
# Six tiles go three times round each buffer. In the second case, one block has no keys.
SHAPES = ("q100-k700", "q200-k60-br")


def number(change: Callable[[int], int]) -> Callable[[bytes], bytes]:
    """Changes the last operand, and takes any room that it needs from the space before it."""
    return lambda text: re.sub(
        rb" (\d+);", lambda old: b"%*d;" % (len(old[0]) - 1, change(int(old[1]))), text
    )


def removed(text: bytes) -> bytes:
    return b""


# What each instruction may become.
CHANGES: dict[bytes, dict[str, Callable[[bytes], bytes]]] = {
    rb"mbarrier\.try_wait": {"no wait": lambda _: b"setp.eq.u32 done, 0, 0;"},
    rb"mbarrier\.arrive\.shared": {"no arrival": removed},
    rb"mbarrier\.arrive\.expect_tx": {
        "no arrival": removed,
        "16 bytes fewer": number(lambda n: n - 16),
        "half the bytes": number(lambda n: n // 2),
        "16 bytes more": number(lambda n: n + 16),
    },
    rb"mbarrier\.init": {
        "one arrival fewer": number(lambda n: n - 1),
        "one arrival more": number(lambda n: n + 1),
    },
    rb"(?:wgmma|cp\.async\.bulk)\.wait_group": {
        "no wait": removed,
        "one more left": number(lambda n: n + 1),
    },
    rb"(?:wgmma|cp\.async\.bulk)\.commit_group": {"no commit": removed},
    rb"wgmma\.fence": {"no fence": removed},
    rb"fence\.proxy": {
        "no fence": removed,
        "a fence for global memory": lambda _: b"fence.proxy.async.global;",
    },
    rb"bar\.sync": {"no barrier": removed},
}

# By the instruction, and a line of forward.cuh that leads to it.
EQUIVALENT = {
    ("mbarrier.try_wait", "load(0);"): "the first tile finds its stage empty",
    ("wgmma.fence", "start_output(n - 1);"): "no register is used after the fence for Q K'",
}


def why_equivalent(name: str, lines: Lines) -> str:
    source = (SOURCES / "hopper/forward.cuh").read_text().splitlines()
    callers = {source[line - 1].strip() for file, line in lines if file == "forward.cuh"}
    return "".join(
        reason
        for (instruction, caller), reason in EQUIVALENT.items()
        if name.startswith(instruction) and caller in callers
    )


def find_mutants(library: bytes) -> Iterator[Mutant]:
    for dtype, found, lines in statements(library, KERNELS, rb"(?:%s)[^;]*;" % b"|".join(CHANGES)):
        own = [line for line in dict.fromkeys(lines) if line[0] not in HELPERS]
        cases = [f"x/{dtype}/d128/{shape}/normal" for shape in SHAPES]
        (changes,) = (c for pattern, c in CHANGES.items() if re.match(pattern, found[0]))
        for change, edit in changes.items():
            text = edit(found[0]).ljust(len(found[0]))
            name = f"{found[0].split()[0].decode().rstrip(';')}: {change}"
            yield Mutant(
                dtype, cases, name, own, [(found.start(), text)], why_equivalent(name, own)
            )


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    library = compile_library(build, "hopper/fa3.cu", "-gencode=arch=compute_90a,code=compute_90a")
    title = "Mutants of the bundled Hopper kernel's PTX, at head size 128"
    return judge(title, build, library, list(find_mutants(library)), "sm_90a")


if __name__ == "__main__":
    sys.exit(main())
