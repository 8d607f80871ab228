"""Makes a subject of a function: a caller, and what the core needs to know of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from attncheck._core import InputError
from attncheck._options import DEFAULTS, declared_for
from attncheck._signature import MASKS, Signature, read_signature

if TYPE_CHECKING:
    from attncheck._caller import Caller


def _masks(signature: Signature, causal_only: Any) -> list[str]:
    if causal_only is False:
        return ["none", *signature.masks]
    if causal_only is True:  # with no keyword for it, the mask is the one that its style has
        return signature.masks or ["bottom-right" if signature.style == "flash" else "top-left"]
    if causal_only not in MASKS:
        raise InputError(f"causal_only must be True, False or one of {MASKS}, not {causal_only!r}")
    return [causal_only]


def _asked(signature: Signature, given: dict[str, Any]) -> list[str]:
    """What the user asked for, as opposed to what was read from the signature or is a default."""
    asked = [name for name, value in given.items() if value is not None]
    if "features" in asked:
        asked += [*signature.features, *signature.masks]
    if given.get("causal_only"):
        asked += MASKS
    implied = {"group_sizes": "grouped_heads", "windows": "window"}
    return asked + [feature for name, feature in implied.items() if name in asked]


def make_subject(fn: Callable[..., Any], given: dict[str, Any]) -> tuple["Caller", dict[str, Any]]:
    """`given` has been normalised, and overrides what the function declares."""
    given = declared_for(fn) | given
    options = DEFAULTS | given
    signature = read_signature(fn, options["style"], options["features"])
    if options["windows"] is not None and "window" not in signature.features:
        raise InputError("windows= needs a function that takes window_size or attn_mask")
    try:
        from attncheck._caller import Caller
    except ModuleNotFoundError as error:
        raise ImportError(
            "verify() calls a function on PyTorch tensors: pip install torch"
        ) from error

    caller = Caller(fn, signature, options["device"])
    features = {*signature.features, "lse"}
    features |= {"backward"} if options["backward"] else set()
    features |= set() if options["contiguous_only"] else {"strides"}
    caveats = []
    if signature.never_varied:
        caveats.append(f"Parameters that were never varied: {', '.join(signature.never_varied)}.")
    asked = _asked(signature, given)
    return caller, options | {
        "name": getattr(fn, "__name__", type(fn).__name__),
        "dtypes": list(options["dtypes"]),
        "features": sorted(features),
        "masks": _masks(signature, options["causal_only"]),
        "asked": asked,
        "unsure_of_grouped_heads": "grouped_heads" in signature.names
        and "grouped_heads" not in asked,
        "caveats": caveats,
        "device": caller.describe_device(),
        "versions": caller.versions(),
        "cases": options["cases"] or [],
        "accept": options["accept"] or [],
    }
