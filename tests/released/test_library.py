"""Kernels that were written against the released attncheck.h keep working, built or as source."""

import re
import subprocess
from pathlib import Path

import pytest

from helpers import BUILD, ROOT

FROZEN = Path(__file__).parent / "include/attncheck.h"
LIBRARY = BUILD / "test-released.so"


def layout(header, folder):
    """The value of each released constant, and the place and size of each released field."""
    text = re.sub(r"/\*.*?\*/", "", FROZEN.read_text(), flags=re.DOTALL)
    terms = [*re.findall(r"(ATTNCHECK_\w+) =", text), "ATTNCHECK_MAX_HEAD_SIZES"]
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, flags=re.DOTALL):
        for field in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body):
            terms += [f"offsetof({struct}, {field})", f"sizeof((({struct}*)0)->{field})"]
    lines = "".join(f'printf("{term} %d\\n", (int)({term}));' for term in terms)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {lines} }}'
    subprocess.run(["cc", "-xc", "-", "-o", folder / "layout"], input=source.encode(), check=True)
    return subprocess.check_output([folder / "layout"], text=True).splitlines()


def test_no_released_constant_or_field_has_moved(tmp_path):
    released = layout(FROZEN, tmp_path)
    assert "offsetof(attncheck_call, stream) 376" in released
    assert layout(ROOT / "include/attncheck.h", tmp_path) == released


def test_a_library_built_with_the_released_header_passes_smoke(emulate):
    outcome = emulate("--kernel", LIBRARY)
    assert outcome.status == 0, outcome.out
    assert {len(case["tensors"]) for case in outcome.cases} == {5}


@pytest.mark.parametrize(
    ("shape", "split_count"),
    [
        ("q3,0,7+2-k5,1,9-h6x2-tl-w4,x-scalem0.5-cap3-alibi-split3-det-strided-hugepad", 103),
        ("q9-k20-b2-h2-br-split2-expanded", 2),
        ("q9-k20-b2-h2-w3,2-det-far32.dk.row", 100),
    ],
)
def test_each_field_of_a_call_reaches_it(emulate, shape, split_count):
    outcome = emulate("--kernel", LIBRARY, "--case", f"x/fp32/d24/{shape}/normal")
    assert (outcome.status, outcome.case["splits"]) == (0, split_count)
