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


def build(folder, edit):
    shutil.copytree(ROOT / "gpu/kernels", folder)
    if edit:
        source = (folder / edit.file).read_text()
        assert source.count(edit.old) == 1
        (folder / edit.file).write_text(source.replace(edit.old, edit.new))
    nvcc("-cudart=shared", "-DFA2_HEAD_SIZES=64", folder / "fa2.cu", "-o", folder / "mutant.so")
    return folder / "mutant.so"


def build_all(root, edits):
    """A future library for each name."""
    with ThreadPoolExecutor() as pool:
        return {
            name: pool.submit(build, root / str(n), edit)
            for n, (name, edit) in enumerate(edits.items())
        }
