"""Checks the official flash-attn 2.8.3 kernels in the emulator: run.py [options of attncheck run]

The first run downloads conda-forge's package (197 MB, and 2 GB while it is unpacked) with
micromamba, and keeps the PTX of head sizes 64 and 128 in the cache. None of it is changed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attncheck"
KERNELS = CACHE / "flash-attn-2.8.3"
# By name it does not solve without a GPU, so it is installed alone.
PACKAGE = (
    "https://conda.anaconda.org/conda-forge/linux-64/flash-attn-2.8.3-py311ha762dbf_3.conda"
    "#sha256:35f2cd76bca886abcf66d16619a589a17a5bbf3f51e679b03c62bc8835647d38"
)
ENTRY = re.compile(r"^(?:\.visible |\.weak )?\.entry (\w+)\(.*?^\}$", re.MULTILINE | re.DOTALL)
SHARED = re.compile(r"^\.extern \.shared .*$", re.MULTILINE)


def file_name(mangled: str) -> str | None:
    """The kernel, its type and its template's numbers, as launcher.cu asks for them."""
    kernel = re.search(r"flash_[a-z_]+?_kernel", mangled)
    if kernel is None or not re.search(r"_traitsILi(64|128)E", mangled):
        return None
    numbers = re.findall(r"L[ib](\d+)E", mangled)
    return "-".join([kernel[0], "bf16" if "bfloat16" in mangled else "fp16", *numbers]) + ".ptx"


def split(module: str, into: Path) -> None:
    """A file for each kernel, so that only those that are launched are read."""
    header = module[: module.index("\n", module.index(".address_size")) + 1]
    header += "".join(f"{line}\n" for line in SHARED.findall(module))
    for entry in ENTRY.finditer(module):
        if name := file_name(entry[1]):
            (into / name).write_text(f"{header}{entry[0]}\n")


def fetch() -> None:
    if shutil.which("micromamba") is None:
        sys.exit("micromamba is needed to download the package: https://mamba.readthedocs.io")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        scratch = Path(folder)
        create = ["micromamba", "create", "--quiet", "--yes", "--root-prefix", folder, "--prefix"]
        subprocess.run(
            [*create, scratch / "tool", "-c", "conda-forge", "cuda-cuobjdump=13"], check=True
        )
        subprocess.run([*create, scratch / "package", PACKAGE], check=True)
        library = next((scratch / "package").rglob("flash_attn_2_cuda*.so"))
        dump = [scratch / "tool/bin/cuobjdump", "-xptx", "all", library]
        subprocess.run(list(map(str, dump)), cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        (scratch / "kernels").mkdir()
        for module in scratch.glob("*.ptx"):
            split(module.read_text(), scratch / "kernels")
        (scratch / "kernels").rename(KERNELS)


def main() -> None:
    built = HERE.parent.parent / "build/attncheck"
    program = str(built) if built.exists() else shutil.which("attncheck")
    if program is None:
        sys.exit("attncheck is not built: run make build")
    if not KERNELS.exists():
        fetch()
    kernel = os.path.relpath(HERE / "launcher.cu")
    # The package's PTX is for sm_120, which few GPUs can load.
    command = [program, "run", "--kernel", kernel, "--device", "emulator"]
    os.execv(program, command + (sys.argv[1:] or ["--suite", "ci"]))


if __name__ == "__main__":
    main()
