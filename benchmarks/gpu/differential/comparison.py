"""Finds where the emulator's results are not a GPU's."""

import math
from dataclasses import dataclass, field

from differential import fusion
from differential.form import THREADS, Form
from differential.recording import Recording
from differential.values import numbers


@dataclass
class Comparison:
    alike: int = 0
    differences: list[str] = field(default_factory=list)  # a line for each form
    other_nan: list[str] = field(default_factory=list)  # forms that differ only in a NaN's bits
    fusions: list[tuple[str, bool, bool]] = field(default_factory=list)  # on the GPU, and emulated


def _words(data: bytes) -> list[int]:
    return memoryview(data).cast("Q").tolist()


def _agree(form: Form, type_name: str, a: int, b: int) -> bool:
    """Whether results with other bits are both NaN, or both within an approximation's error."""
    share, amount = form.error

    def close(x: float, y: float) -> bool:
        if math.isnan(x) or math.isnan(y):
            return math.isnan(x) and math.isnan(y)
        if not (share or amount):
            return x == y and math.copysign(1, x) == math.copysign(1, y)
        return math.isclose(x, y, rel_tol=share, abs_tol=amount)

    of_a = numbers(type_name, a)
    return bool(of_a) and all(map(close, of_a, numbers(type_name, b)))


def _difference(form: Form, operands: bytes, hardware: bytes, emulated: bytes) -> str | None:
    count = len(form.results)
    wrong = [
        (n, a, b)
        for n, (a, b) in enumerate(zip(_words(hardware), _words(emulated), strict=True))
        if a != b and not _agree(form, form.results[n % count], a, b)
    ]
    if not wrong:
        return None
    n, a, b = wrong[0]
    width = len(form.operands)
    given = ", ".join(map(hex, _words(operands)[n // count * width :][:width]))
    return (
        f"{form.name}: {len(wrong)} of {THREADS * count} results differ. In thread {n // count}, "
        f"with ({given}), result {n % count} is {a:#x} on the GPU and {b:#x} in the emulator"
    )


def compare(hardware: Recording, emulator: Recording) -> Comparison:
    found = Comparison()
    for form, operands, a, b in zip(
        hardware.forms, hardware.operands, hardware.results, emulator.results, strict=True
    ):
        if isinstance(a, str) or isinstance(b, str):
            who, why = ("the GPU", a) if isinstance(a, str) else ("the emulator", b)
            found.differences.append(f"{form.name}: {who} did not run it ({why!s})")
            continue
        if form.name.startswith(fusion.PREFIX):
            on_gpu, emulated = (any(numbers(form.results[0], _words(x)[0])) for x in (a, b))
            found.fusions.append((form.name.removeprefix(fusion.PREFIX), on_gpu, emulated))
        if a != b and (difference := _difference(form, operands, a, b)):
            found.differences.append(difference)
            continue
        found.alike += 1
        if a != b and form.error == (0, 0):
            found.other_nan.append(form.name)
    return found


def describe(hardware: Recording, found: Comparison) -> str:
    text = f"{found.alike} of {len(hardware.forms)} forms agree between {hardware.device} and the "
    text += f"emulator. Of those, {len(found.other_nan)} give a NaN with other bits.\n\n"
    text += "".join(f"- {line}\n" for line in found.differences)
    text += "\n| a mul and an add | fused on the GPU | fused in the emulator |\n|---|---|---|\n"
    words = ("no", "yes")
    return text + "".join(f"| {n} | {words[a]} | {words[b]} |\n" for n, a, b in found.fusions)
