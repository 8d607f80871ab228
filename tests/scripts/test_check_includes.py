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
        ("oracle/a.cpp", '"support/b.hpp"', True),
        ("support/a.cpp", '"oracle/b.hpp"', False),
        ("gate/loose.cpp", "<vector>", False),
        ("gate/run/a.cpp", '"gate/judge/b.hpp"', True),
        ("gate/subjects/cuda/a.cpp", '"gate/judge/b.hpp"', False),
        ("gate/judge/a.cpp", '"gate/subjects/b.hpp"', False),
        ("gate/model/a.cpp", '"gate/judge/b.hpp"', False),
        ("gate/run/a.cpp", '"gate/tools/b.hpp"', False),
    ],
)
def test_includes(tmp_path, source, include, allowed):
    folders = ("support", "oracle", "cases", "gate/judge", "gate/subjects", "gate/tools")
    for name in (source, *(f"{folder}/b.hpp" for folder in folders)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include {include}\n")
    assert (violations(tmp_path, Path(source)) == []) == allowed
