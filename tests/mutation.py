"""Builds the bundled kernel with a fault written into its source."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from helpers import ROOT, nvcc


@dataclass
class Edit:
    file: str
    old: str
    new: str


def build(folder, edit, general):
    shutil.copytree(ROOT / "gpu/kernels", folder)
    if edit:
        source = (folder / edit.file).read_text()
        assert source.count(edit.old) == 1
        (folder / edit.file).write_text(source.replace(edit.old, edit.new))
    kernels = ["-DFA2_HEAD_SIZES=64", f"-DFA2_GENERAL={int(general)}"]
    nvcc("-cudart=shared", *kernels, folder / "fa2.cu", "-o", folder / "mutant.so")
    return folder / "mutant.so"


def build_all(root, edits, general=False):
    """A future library for each name. Without `general`, it has the dense kernels alone."""
    with ThreadPoolExecutor() as pool:
        return {
            name: pool.submit(build, root / str(n), edit, general)
            for n, (name, edit) in enumerate(edits.items())
        }
