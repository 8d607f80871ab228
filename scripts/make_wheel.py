"""Builds a wheel with its libraries inside: make_wheel.py BUILD DIST [CMAKE-FLAG...]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A kernel finds the runtime by its name, which a copy in the wheel would not keep.
LEFT_OUT = ("libcudart.so.*", "libptxemu.so")


def main(build: Path, dist: Path, flags: list[str]) -> None:
    flags = [*flags, *(f"-DCMAKE_{x}_COMPILER_LAUNCHER=ccache" for x in ("CXX", "CUDA"))]
    settings = [f"-Cbuild-dir={build.resolve()}", *(f"-Ccmake.define.{x[2:]}" for x in flags)]
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps"]
        subprocess.run([*pip, *settings, "--wheel-dir", folder, ROOT], check=True)
        (wheel,) = Path(folder).glob("*.whl")
        repair = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(dist)]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for patchelf
        subprocess.run(
            [*repair, *(f"--exclude={name}" for name in LEFT_OUT), wheel],
            env=os.environ | {"PATH": path},
            check=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
