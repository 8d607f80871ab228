"""Makes a subject of a function: a caller, and what the core needs to know of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from attncheck import _core
from attncheck._core import InputError
from attncheck._dtypes import FP8, choose_types
from attncheck._options import DEFAULTS, declared_for
from attncheck._signature import Signature, read_signature
from attncheck._styles import MASKS, Keyword

if TYPE_CHECKING:
    from attncheck._caller import Caller

# The options that ask for a feature, and how a function shows that it has that feature.
NEEDED = {
    "windows": ("window", "takes window_size, attn_mask or block_mask"),
    "page_sizes": ("paged", "takes block_table or page_table, in the varlen or kvcache style"),
    "paged_only": ("paged", "takes block_table or page_table, in the varlen or kvcache style"),
    "part_counts": ("merge", "merges partial results"),
    "scalar_descales": ("descales", "takes k_descale and v_descale"),
}
NOT_FOR_A_MERGE = ("backward", "causal_only", "group_sizes", "max_keys", "v_in_k", "finite_cache")


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


def _check_options(signature: Signature, options: dict[str, Any]) -> None:
    for name, (feature, how) in NEEDED.items():
        if _is_set(options[name]) and feature not in signature.features:
            raise InputError(f"{name}= needs a function that {how}")
    for name in NOT_FOR_A_MERGE if "merge" in signature.features else ():
        if _is_set(options[name]):
            raise InputError(f"{name}= means nothing for a merge")


def _masks(signature: Signature, causal_only: Any) -> list[str]:
    if causal_only is False:
        return ["none", *signature.masks]
    if causal_only is True:  # with no keyword for it, the mask is the one that its style has
        return signature.masks or [signature.style.causal]
    if causal_only not in MASKS:
        raise InputError(f"causal_only must be True, False or one of {MASKS}, not {causal_only!r}")
    return [causal_only]


def _asked(signature: Signature, given: dict[str, Any]) -> list[str]:
    """What the user asked for, as opposed to what was read from the signature or is a default."""
    asked = [name for name, value in given.items() if _is_set(value)]
    implied = {name: (feature,) for name, (feature, _) in NEEDED.items()} | {
        "group_sizes": ("grouped_heads",),
        "head_sizes": ("value_size",),
        "causal_only": MASKS,
    }
    return [*asked, *signature.asked, *(f for name in asked for f in implied.get(name, ()))]


def _features(signature: Signature, options: dict[str, Any]) -> list[str]:
    backward = signature.style.backward if options["backward"] is None else options["backward"]
    features = {*signature.features, "lse"} - {"backward"}
    features |= {"backward"} if backward else set()
    features |= set() if options["contiguous_only"] else {"strides"}
    return sorted(features)


def _never_varied(signature: Signature, subject: dict[str, Any]) -> list[str]:
    """The parameters that no keyword fills, or whose features the limits and types rule out."""
    tried = {*_core.features_to_try(subject), *subject["masks"]}

    def is_ruled_out(keyword: Keyword) -> bool:
        if keyword.source == "q_descale":
            return set(subject["dtypes"]).isdisjoint(FP8)
        return bool(keyword.grants) and tried.isdisjoint(keyword.grants)

    names = []
    for name in signature.parameters.after(len(signature.style.positional)):
        keyword = signature.passed.get(name)
        if keyword is None or is_ruled_out(keyword):
            names.append(name)
        elif keyword.source == "true":
            names.append(f"{name} (always True)")
    return names


def make_subject(fn: Callable[..., Any], given: dict[str, Any]) -> tuple["Caller", dict[str, Any]]:
    """`given` has been normalised, and overrides what the function declares."""
    given = declared_for(fn) | given
    options = DEFAULTS | given
    signature = read_signature(fn, options["style"], options["features"])
    _check_options(signature, options)
    try:
        from attncheck._caller import Caller
        from attncheck._device import choose_device
    except ModuleNotFoundError as error:
        raise ImportError(
            "verify() calls a function on PyTorch tensors: pip install torch"
        ) from error

    caller = Caller(fn, signature, choose_device(options["device"], options["arch"]))
    types = choose_types(signature, options["dtypes"], options["kv_dtypes"])
    asked = _asked(signature, given) + types.asked
    features = _features(signature, options)
    may_take_pairs = "merge" not in features and not {"features", "head_sizes"} & set(asked)
    subject: dict[str, Any] = options | {
        "name": getattr(fn, "__name__", type(fn).__name__),
        "dtypes": types.dtypes,
        "kv_dtypes": types.kv_dtypes,
        "always_fp8_cache": types.always_fp8_cache,
        "paged_only": options["paged_only"] or signature.is_always_paged,
        "features": features + ["value_size"] * may_take_pairs,
        "masks": _masks(signature, options["causal_only"]),
        "asked": asked,
        "unsure_of_grouped_heads": "grouped_heads" in signature.shapes - set(asked),
        "unsure_of_value_sizes": may_take_pairs,
        "caveats": [],
        "device": caller.device.describe(),
        "versions": caller.device.versions(),
        "cases": options["cases"] or [],
        "accept": options["accept"] or [],
    }
    if names := _never_varied(signature, subject):
        subject["caveats"].append(f"Parameters that were never varied: {', '.join(names)}.")
    return caller, subject
