"""Makes a folder that can be copied to a machine with a GPU: bundle.py WHEEL FOLDER

That machine may reach no registry, so the wheel is unpacked here, beside what it depends on.
"""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
MOST_BYTES = 60_000_000


def install(what: object, folder: Path, *options: str) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--upgrade", "--target", folder, *options, str(what)], check=True)


def main(wheel: Path, folder: Path) -> None:
    install(wheel, folder)
    for version in PYTHONS:
        options = ("--only-binary=:all:", "--python-version", version)
        install("nanobind-backend", folder / f"python{version}", *options)
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "benchmarks/gpu", folder, ignore=caches, dirs_exist_ok=True)
    shutil.copy(ROOT / "examples/python/triton_attention.py", folder)

    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{folder} holds {size / 1e6:.1f} MB.")
    print(f"On the GPU's machine: python3 {folder.name}/gpu_check.py OUT")
    if size > MOST_BYTES:
        sys.exit(f"that is over {MOST_BYTES // 10**6} MB: build for fewer architectures")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
