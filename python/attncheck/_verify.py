"""Takes a PyTorch function through a suite."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attncheck import _core
from attncheck._options import Options, normalise
from attncheck._report import Report, output_folder, write_files
from attncheck._subject import make_subject

if TYPE_CHECKING:
    from typing_extensions import Unpack

NOT_REPLAYED = ("cases", "suite", "search", "out")


def run_cases(fn: Callable[..., Any], given: dict[str, Any], out: Path | None) -> Report:
    """Saves failures under `out`, and writes no report."""
    caller, options = make_subject(fn, given)
    words = "".join(f", {key}={value!r}" for key, value in given.items() if key not in NOT_REPLAYED)
    options["replay"] = lambda id: f"attncheck.verify({options['name']}, cases={id!r}{words})"
    options["failures"] = str(out / "failures") if out else None
    return Report(*_core.verify(caller, options))


def verify(fn: Callable[..., Any], **options: "Unpack[Options]") -> Report:
    """Calls `fn` on each case of a suite, as flash_attn_func or in another style.

    The keywords that it names are the features that are tried. Gradients come from autograd.
    """
    given = normalise(dict(options))
    if not given.get("out"):
        return run_cases(fn, given, None)
    with output_folder(given["out"], clear_failures=True) as out:
        report = run_cases(fn, given, out)
        write_files(report, out)
    return report


def list_cases(fn: Callable[..., Any], **options: "Unpack[Options]") -> list[str]:
    """The ids of the cases that verify() would run."""
    return _core.case_ids(*make_subject(fn, normalise(dict(options))))
