"""Takes a PyTorch function through a suite."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from attncheck import _core
from attncheck._arrays import type_name
from attncheck._report import Report
from attncheck._saved import CONVENTIONS, Conventions, Profile
from attncheck._signature import Style, read_signature

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(Conventions, total=False):
    """docs/python.md describes each."""

    suite: Literal["smoke", "ci", "full"]
    profile: Profile
    cases: str | Iterable[str] | None
    seed: int
    style: Style | None
    features: Iterable[str] | None
    dtypes: Iterable[Any]
    head_sizes: Iterable[int] | None
    length_multiple: int
    backward: bool
    device: str | None
    out: str | os.PathLike[str] | None


DEFAULTS: dict[str, Any] = CONVENTIONS | {
    "suite": "smoke",
    "profile": "strict",
    "cases": None,
    "seed": 0,
    "style": None,
    "features": None,
    "dtypes": ("fp16", "bf16"),
    "head_sizes": None,
    "length_multiple": 1,
    "backward": True,
    "device": None,
    "out": None,
}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def normalise(given: dict[str, Any]) -> dict[str, Any]:
    """Every option, with a list wherever one or many may be given."""
    if unknown := given.keys() - DEFAULTS.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}; there are {', '.join(DEFAULTS)}")
    options = DEFAULTS | given
    for name in ("cases", "dtypes", "features", "head_sizes"):
        options[name] = None if options[name] is None else _as_list(options[name])
    if options["cases"] == []:
        raise _core.InputError("cases is empty, so nothing would be checked")
    options["dtypes"] = [type_name(dtype) for dtype in options["dtypes"] or ()]
    options["lse_base"] = str(options["lse_base"])
    return options


def _prepare(fn: Callable[..., Any], given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The caller, and the options for the extension."""
    options = normalise(given)
    signature = read_signature(fn, options["style"], options["features"])
    try:
        from attncheck._caller import Caller
    except ModuleNotFoundError as error:
        raise ImportError(
            "verify() calls a function on PyTorch tensors: pip install torch"
        ) from error

    name = getattr(fn, "__name__", type(fn).__name__)
    repeated = [key for key in given if key not in ("cases", "suite", "out")]
    words = "".join(f", {key}={options[key]!r}" for key in repeated)
    caller = Caller(
        fn,
        signature,
        options["device"],
        lambda id: f"attncheck.verify({name}, cases={id!r}{words})",
    )

    def for_core() -> dict[str, Any]:
        features = [
            *caller.signature.features,
            "lse",
            *["backward"] * bool(options["backward"]),
        ]
        failures = options["out"] and str(Path(options["out"]) / "failures")
        return options | {
            "name": name,
            "cases": options["cases"] or [],
            "features": features,
            "masks": signature.masks,
            "failures": failures,
        }

    if options["features"] is None and "grouped_heads" in signature.names:
        _core.case_ids(for_core() | {"suite": "smoke", "cases": []})  # refuses bad options
        head_size = (options["head_sizes"] or [64])[0]
        if not caller.takes_grouped_heads(
            options["dtypes"][0], head_size, options["length_multiple"]
        ):
            caller.signature = replace(signature, names=signature.names - {"grouped_heads"})
    return caller, for_core()


def verify(fn: Callable[..., Any], **options: "Unpack[Options]") -> Report:
    """Calls `fn` as flash_attn_func, or as scaled_dot_product_attention, on each case of a suite.

    The keywords that it names are the features that are tried. Gradients come from autograd.
    """
    caller, settled = _prepare(fn, dict(options))
    if settled["out"]:
        (Path(settled["out"]) / "report.json").unlink(missing_ok=True)
    report = Report(*_core.verify(caller, settled))
    if settled["out"]:
        report.write(settled["out"])
    return report


def list_cases(fn: Callable[..., Any], **options: "Unpack[Options]") -> list[str]:
    """The ids of the cases that verify() would run."""
    return _core.case_ids(_prepare(fn, dict(options))[1])
