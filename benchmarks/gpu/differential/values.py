"""The operands that a form is run on, and the numbers that its results stand for."""

import math
import random
import struct

from differential.form import THREADS, bits_of

# The bits of the exponent and of the fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "tf32": (8, 23), "f32": (8, 23), "f64": (11, 52)}


def _float_edges(exponent_bits: int, fraction_bits: int) -> list[int]:
    """Both ends of the subnormals and of the range, NaN, and the limits of narrower types."""
    top, full = 2**exponent_bits - 1, 2**fraction_bits - 1
    bias = top // 2
    fields = [(0, 0), (0, 1), (0, full), (1, 0), (top - 1, full), (top, 0), (top, full), (top, 1)]
    fields += [(bias, 0), (bias, 1), (bias - 1, 0), (bias - 1, full), (bias, full // 2 + 1)]
    fields += [(bias + 1, full // 4 + 1)]
    fields += [
        (bias + e, f) for e in (-25, -15, 7, 8, 15, 31, 63) for f in (0, full) if abs(e) < bias
    ]
    # Ties of the roundings to fp16 and to bf16.
    fields += [
        (bias, odd << fraction_bits - n) for n in (8, 11) for odd in (1, 3) if n < fraction_bits
    ]
    magnitudes = [e << fraction_bits | f for e, f in fields]
    return magnitudes + [m | 1 << exponent_bits + fraction_bits for m in magnitudes]


def _integer_edges(bits: int) -> list[int]:
    powers = [2**n for n in (0, 1, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 63) if n < bits]
    return [x % 2**bits for p in powers for x in (p - 1, p, p + 1, -p)]


def _draw(type_name: str, kind: int, generator: random.Random) -> int:
    """Kinds 0 and 1 are edge values, 2 is any bits, and 3 is a value of moderate size."""
    if type_name == "pred":
        return generator.getrandbits(1)
    if type_name.endswith("16x2"):
        low, high = (_draw(type_name[:-2], kind, generator) for _ in range(2))
        return high << 16 | low
    bits = bits_of(type_name)
    if kind == 2 or (kind == 3 and type_name[0] in "be" and type_name != "bf16"):
        return generator.getrandbits(bits)
    if type_name not in FORMATS:
        edges = _integer_edges(bits)
        return generator.choice(edges) if kind < 2 else generator.randrange(-40, 40) % 2**bits
    exponent_bits, fraction_bits = FORMATS[type_name]
    if kind < 2:
        return generator.choice(_float_edges(exponent_bits, fraction_bits))
    exponent = (1 << exponent_bits - 1) + generator.randrange(-5, 4)
    sign = generator.getrandbits(1) << exponent_bits
    return (sign | exponent) << fraction_bits | generator.getrandbits(fraction_bits)


def operands(types: tuple[str, ...], first: tuple[int, ...] = ()) -> bytes:
    """Each of the four blocks gets one kind of value. `first` replaces those of thread 0."""
    generator = random.Random(" ".join(types))
    values = [_draw(name, 4 * t // THREADS, generator) for t in range(THREADS) for name in types]
    values[: len(first)] = first
    return struct.pack(f"<{len(values)}Q", *values)


def numbers(type_name: str, bits: int) -> list[float]:
    """The floats in a register: none, one or two."""
    if type_name in ("f16x2", "bf16x2"):
        return numbers(type_name[:-2], bits & 0xFFFF) + numbers(type_name[:-2], bits >> 16)
    if type_name not in FORMATS:
        return []
    exponent_bits, fraction_bits = FORMATS[type_name]
    top = 2**exponent_bits - 1
    exponent, fraction = bits >> fraction_bits & top, bits % 2**fraction_bits
    if exponent == top:
        size = math.nan if fraction else math.inf
    else:
        significand = fraction + (exponent > 0) * 2**fraction_bits
        size = math.ldexp(significand, max(exponent, 1) - top // 2 - fraction_bits)
    return [-size if bits >> exponent_bits + fraction_bits else size]
