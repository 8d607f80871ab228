"""The tests of the driver again, on the newest Triton. PyTorch pins an older one."""

import os
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, skip_for_lack_of

NEWEST = Path(sys.prefix) / "newest-triton"  # scripts/setup.sh puts it there


def test_the_driver_works_on_the_newest_triton():
    if not NEWEST.exists():
        skip_for_lack_of("the newest Triton")
    env = os.environ | {"PYTHONPATH": f"{NEWEST}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}

    def python(*words):
        return subprocess.run(
            [sys.executable, *words], env=env, cwd=ROOT, capture_output=True, text=True
        )

    assert python("-c", "import triton; print(triton.__version__)").stdout.startswith("3.9.")
    tuning = "tests/python/test_autotuning.py::test_a_correct_kernel_passes_in_every_configuration"
    files = ["tests/python/test_triton.py", "tests/python/test_hopper_triton.py"]
    done = python("-m", "pytest", "-q", *files, tuning)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "leaked" not in done.stderr
