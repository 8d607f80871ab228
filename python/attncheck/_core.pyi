from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

version: str

class OptionRow(TypedDict):
    name: str
    keyword: str  # of flash_attn_func, or empty
    feature: str  # or empty
    describes_files: bool

OPTIONS: list[OptionRow]
# The names of the operands.
INPUTS: list[str]
OUTPUTS: list[str]

def neutral_options(head_size: int, /) -> dict[str, Any]: ...

class InputError(ValueError): ...
class KernelFault(RuntimeError): ...
class Unmodelled(RuntimeError): ...

# A report comes as JSON and as text.
def check(tensors: dict[str, Any], options: dict[str, Any], /) -> tuple[str, str]: ...
def verify(caller: Any, options: dict[str, Any], /) -> tuple[str, str]: ...
def join_reports(jsons: list[str], /) -> tuple[str, str]: ...
def write_report(json: str, folder: bytes, /) -> None: ...
def case_ids(options: dict[str, Any], /) -> list[str]: ...
def reference(
    tensors: dict[str, Any], options: dict[str, Any], bounds: bool, /
) -> dict[str, NDArray[np.float64]]: ...

class PtxModule:
    def __init__(self, text: str, /) -> None: ...
    def kernels(self) -> list[str]: ...
    def parameter_bytes(self, name: str, /) -> list[int]: ...
    def launch(
        self,
        name: str,
        grid: list[int],
        block: list[int],
        arguments: list[Any],
        shared_bytes: int,
        seed: int,
        seconds: float,
        sanitize: bool,
        /,
    ) -> None: ...
