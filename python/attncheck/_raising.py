"""Reads the exceptions that a function raises."""

import dis
import traceback
from pathlib import Path

# These raise NotImplementedError for a caller's mistake, such as a type that an operator lacks.
FRAMEWORKS = ("torch", "triton", "numpy", "jax")


def describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = Path(frame.filename).parent == Path(__file__).parent
    place = "" if is_ours else f" ({Path(frame.filename).name}:{frame.lineno})"
    hint = '; with no GPU, pass device="emulator"' if "0 active drivers" in str(error) else ""
    return printable(f"it raised {type(error).__name__}: {error}{place}{hint}")


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def declines(error: BaseException) -> bool:
    """Whether it is a NotImplementedError from a `raise` statement of the function's own."""
    last = error.__traceback__
    if not isinstance(error, NotImplementedError) or last is None:
        return False
    while last.tb_next:
        last = last.tb_next
    package = last.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return instruction == "RAISE_VARARGS" and package not in FRAMEWORKS
