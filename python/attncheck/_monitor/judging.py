"""Judges one pass of one call, and keeps the worst so far in a file."""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

import torch

from attncheck import _core, _saved
from attncheck._arrays import type_name
from attncheck._monitor.report import SEVERITY, Layer, MonitorReport, worst_error
from attncheck._report import Report

KEY_GRADIENTS = {"dk", "dv"}


def usual_profile(o: torch.Tensor, is_fused: bool) -> str:
    """The tightest that every correct function of this kind meets."""
    if o.element_size() > 2:
        return "relaxed" if o.is_cuda else "strict"  # a GPU may use TF32
    if not is_fused:
        return "eager"
    return "relaxed" if o.is_cuda else "loose"  # PyTorch's CPU kernel sums gradients in 16 bits


class Judge:
    def __init__(self, report: MonitorReport, rows: int, out: Path | None) -> None:
        self._report = report
        self._rows = rows
        self._out = out
        self._worst = (-1, 0.0)

    def judge(self, layer: Layer, given: dict[str, Any]) -> None:
        """`given` is for check()."""
        if not any(x.element_size() == 1 for x in (given["q"], given["k"])):
            # Under autocast the inputs are wider than the type that O shows.
            dtype = type_name(given["o"].dtype)
            given = given | {"dtype": "fp32" if dtype == "float64" else dtype}
        try:
            tensors, options = _saved.split(given | {"rows": self._rows})
            # One diagnosis for a layer is enough, and it takes far longer than a verdict.
            result = Report(*_core.check(tensors, options | {"diagnose": layer.verdict != "fail"}))
        except (_core.InputError, TypeError) as error:
            layer.conclude("undecided", f"a call was not judged: {error}")
            return
        case = result.cases[0]
        if case.data.get("reason") == "no-bound" and given.keys() & KEY_GRADIENTS:
            # Wholly masked rows reach these if a loss has a term for the last row of padding.
            self._report.padded_calls += 1
            self.judge(layer, {name: x for name, x in given.items() if name not in KEY_GRADIENTS})
            return
        is_backward = "do" in given
        layer.backward_calls += is_backward
        layer.forward_calls += not is_backward
        self._report.sampled_calls += "sampled_rows" in case.data
        layer.profile = given["profile"]
        layer.conclude(result.verdict, case.cause or case.detail or "")
        error_share, tensor = worst_error(result)
        if error_share >= layer.worst_error:
            layer.worst_error, layer.worst_tensor = error_share, tensor

        rank = (SEVERITY.index(result.verdict), error_share)
        if rank > self._worst and (self._out or not result.passed):
            self._worst = rank
            self._save(tensors, options, "sampled_rows" in case.data)

    def _save(self, tensors: dict[str, Any], options: dict[str, Any], is_sampled: bool) -> None:
        report = self._report
        if report.worst_file is None:
            folder = self._out or Path(tempfile.mkdtemp(prefix="attncheck-"))
            report.worst_file = folder / "worst.safetensors"
        words = _core.save(os.fsencode(report.worst_file), tensors, options)
        for name in ("layout", "dtype", "profile", *["rows"] * is_sampled):
            words += [f"--{name}", str(options[name])] if options[name] else []
        report.worst_command = shlex.join(["attncheck", "check", str(report.worst_file), *words])
