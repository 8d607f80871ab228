from pathlib import Path

import pytest

from check_includes import violations


@pytest.mark.parametrize(
    ("source", "include", "allowed"),
    [
        ("cases/a.cpp", '"oracle/b.hpp"', True),
        ("cases/a.cpp", "<vector>", True),
        ("oracle/a.cpp", '"cases/b.hpp"', False),
        ("oracle/a.cpp", "<cases/b.hpp>", False),
        ("oracle/a.cpp", '"../cases/b.hpp"', False),
        ("elsewhere/a.cpp", "<vector>", False),
    ],
)
def test_includes(tmp_path, source, include, allowed):
    for name in ("oracle/b.hpp", "cases/b.hpp", source):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#include {include}\n")
    assert (violations(tmp_path, Path(source)) == []) == allowed
