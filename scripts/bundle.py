"""Makes a folder that can be copied to a machine with a GPU: bundle.py BUILD FOLDER"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAMS = ["attncheck", "attncheck-worker", "attncheck-fa2.so", "emulator/libcudart.so.13"]
SCRIPTS = Path(__file__).resolve().parent.parent / "benchmarks/gpu"
MOST_BYTES = 60_000_000
# These belong with the other machine's own loader.
C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


def libraries(program: Path) -> dict[str, str]:
    listing = subprocess.check_output(["ldd", program], text=True)
    if "not found" in listing:
        sys.exit(f"a library of {program} is missing:\n{listing}")
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: path for name, path in found if not C_LIBRARY.match(name)}


def main(build: Path, folder: Path) -> None:
    if missing := [name for name in PROGRAMS if not (build / name).exists()]:
        sys.exit(f"{build} lacks {', '.join(missing)}: build with nvcc 13")
    for part in ("lib", "emulator"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name in PROGRAMS:
        shutil.copy(build / name, folder / name)
        for library, path in libraries(build / name).items():
            shutil.copy(path, folder / "lib" / library)
    for script in SCRIPTS.glob("*.py"):
        shutil.copy(script, folder)

    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{folder} holds {size / 1e6:.1f} MB.")
    print(f"On the GPU's machine: python3 {folder.name}/gpu_check.py OUT")
    if size > MOST_BYTES:
        sys.exit(f"that is over {MOST_BYTES // 10**6} MB: build for fewer architectures")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
