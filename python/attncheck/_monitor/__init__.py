"""Judges every attention call of a real model. Only this file and report.py need no PyTorch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from attncheck._core import InputError
from attncheck._monitor.report import MonitorReport
from attncheck._saved import Profile

__all__ = ["MonitorReport", "monitor"]

LEAST_ROWS = 32


@contextmanager
def monitor(
    model: Any,
    *,
    profile: Profile | None = None,
    rows: int = 1024,
    out: str | os.PathLike[str] | None = None,
) -> Iterator[MonitorReport]:
    """Judges the attention calls that a torch.nn.Module makes inside this, and then prints a table.

    A call with more queries than `rows` is judged on a sample of that many. The worst call is saved
    in the folder `out`, or in a temporary one if there is none and the call did not pass.
    """
    import torch

    from attncheck._monitor.intercepting import intercepted
    from attncheck._monitor.judging import Judge
    from attncheck._monitor.watching import Watcher

    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if profile is not None and profile not in get_args(Profile):
        raise InputError(f"profile must be one of {', '.join(get_args(Profile))}, not {profile!r}")
    if rows < LEAST_ROWS:
        raise InputError(f"rows must be at least {LEAST_ROWS}, not {rows}")
    folder = None if out is None else Path(out)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)

    report = MonitorReport()
    watcher = Watcher(model, report, Judge(report, rows, folder), profile)
    try:
        with (
            torch.nn.modules.module.register_module_forward_hook(watcher.note_module),
            intercepted(model, watcher.handle),
        ):
            yield report
    finally:
        watcher.finish()
        print(report)
