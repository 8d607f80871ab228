"""Works out the types to try, from the options and from the descales that a function names."""

from dataclasses import dataclass

from attncheck._core import InputError
from attncheck._signature import Signature

FP8 = ("e4m3", "e5m2")
HALVES = ("fp16", "bf16")


@dataclass(frozen=True)
class Types:
    dtypes: list[str]  # of Q, K and V alike
    kv_dtypes: list[str]  # of K and V, beside each wider type above
    always_fp8_cache: bool  # the 16-bit types are only for Q
    asked: list[str]  # the types that the user asked for; "kv_dtypes" stands for all of those


def choose_types(
    signature: Signature, dtypes: list[str] | None, kv_dtypes: list[str] | None
) -> Types:
    if kv_dtypes == []:
        raise InputError("kv_dtypes cannot be empty")
    asked = [*(dtypes or ()), *(["kv_dtypes"] if kv_dtypes else [])]
    of_cache = kv_dtypes or []
    has_wide_q = not set(of_cache).isdisjoint(HALVES)
    if has_wide_q:  # float32 may be for Q alone, so the function may decline it for K and V
        asked = [name for name in asked if name != "fp32"]
    if dtypes is None and has_wide_q:
        dtypes = ["fp32", *(HALVES if set(of_cache) & set(FP8) else ())]
    elif dtypes is None:
        dtypes = list(HALVES)
        if "descales" in signature.features and not kv_dtypes:
            dtypes.append("e4m3")
            asked += ["e4m3"] if "descales" in signature.asked else []
    fp8 = [name for name in dtypes if name in FP8]
    asked += ["descales"] if {*asked, *of_cache} & set(FP8) else []
    if not fp8 or not signature.gives("k_descale") or signature.gives("q_descale"):
        return Types(dtypes, of_cache, False, asked)

    # Nothing could tell the function Q's descale, so FP8 is for the cache alone.
    asked += ["kv_dtypes"] if "descales" in asked else []
    wide = [name for name in dtypes if name not in FP8]
    of_q = wide if set(wide) & set(HALVES) else [*wide, "bf16"]
    return Types(of_q, list(dict.fromkeys(of_cache + fp8)), not wide, asked)
