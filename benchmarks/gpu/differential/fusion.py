"""Small programs that show when ptxas fuses a mul with an add.

Each computes a * a - c into its first result. Thread 0 gets an a whose square does not fit the
type, and the rounded square as c, so that result is 0 unless the two were fused.
"""

from collections.abc import Iterator

from differential.form import Form

PREFIX = "fusion: "
# The bits of a, and of c.
TELLTALES = {
    "f32": (0x3F800800, 0x3F801000),
    "f64": (0x3FF0000001000000, 0x3FF0000002000000),
    "f16": (0x3C10, 0x3C20),
    "f16x2": (0x3C103C10, 0x3C203C20),
    "bf16": (0x3F88, 0x3F90),
}

MUL = "mul.T %m, %a0, %a1;"
SUB = "sub.T %d0, %m, %a2;"
NO_SECOND = "mov.B %d1, %a3;"
PROGRAMS = {
    "a product minus a value": f"{MUL} {SUB} {NO_SECOND}",
    "a value minus a product": f"{MUL} sub.T %d0, %a2, %m; {NO_SECOND}",
    "a sum": f"{MUL} neg.T %n, %a2; add.T %d0, %n, %m; {NO_SECOND}",
    "a negated product": f"{MUL} neg.T %n, %m; add.T %d0, %n, %a2; {NO_SECOND}",
    "mul.rn": f"mul.rn.T %m, %a0, %a1; {SUB} {NO_SECOND}",
    "sub.rn": f"{MUL} sub.rn.T %d0, %m, %a2; {NO_SECOND}",
    "two sums use the product": f"{MUL} {SUB} add.T %d1, %m, %a3;",
    "a max uses it too": f"{MUL} {SUB} max.T %d1, %m, %a3;",
    "it is stored too": f"{MUL} {SUB} mov.B %d1, %m;",
    "it is moved first": f"{MUL} mov.B %n, %m; sub.T %d0, %n, %a2; {NO_SECOND}",
    "the left of two products": f"{MUL} mul.T %n, %a2, %a3; sub.T %d0, %m, %n; {NO_SECOND}",
    "the right of two products": f"{MUL} mul.T %n, %a2, %a3; sub.T %d0, %n, %m; {NO_SECOND}",
    "a barrier lies between": f"{MUL} bar.sync 0; {SUB} {NO_SECOND}",
    "the sum has a guard": f"{MUL} mov.B %d0, %a2; setp.lt.u32 %p, %id, 300; @%p {SUB} {NO_SECOND}",
    "the sum is in a loop": (
        f"{MUL} mov.B %d0, %a2; mov.u32 %t, 0;"
        f"L: sub.T %d0, %m, %d0; add.u32 %t, %t, 200; setp.le.u32 %p, %t, %id;"
        f"@%p bra L; {NO_SECOND}"
    ),
}
ONLY_FLOAT32 = {
    "only the mul flushes": f"mul.ftz.T %m, %a0, %a1; {SUB} {NO_SECOND}",
    "both flush": f"mul.ftz.T %m, %a0, %a1; sub.ftz.T %d0, %m, %a2; {NO_SECOND}",
    "the sum saturates": f"{MUL} sub.sat.T %d0, %m, %a2; {NO_SECOND}",
}
ONES = {"f32": 0x3F800000, "f64": 0x3FF << 52, "f16": 0x3C00, "f16x2": 0x3C003C00, "bf16": 0x3F80}


def telltale_operands(type_name: str) -> tuple[int, ...]:
    a, c = TELLTALES[type_name]
    return a, a, c, ONES[type_name]


def programs() -> Iterator[Form]:
    for name, bits in (("f32", 32), ("f64", 64), ("f16", 16), ("f16x2", 32), ("bf16", 16)):
        for what, text in (PROGRAMS | (ONLY_FLOAT32 if name == "f32" else {})).items():
            body = f".reg .B %m, %n; {text}".replace(".T ", f".{name} ").replace(
                ".B ", f".b{bits} "
            )
            arch = 90 if name == "bf16" else 80
            yield Form(f"{PREFIX}{name}, {what}", body, (name,) * 2, (name,) * 4, arch)
