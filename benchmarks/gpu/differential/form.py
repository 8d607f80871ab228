"""A piece of PTX with typed operands, and the kernel that runs it once in each thread."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

THREADS = 512
SLOT = 8  # bytes, for each operand and each result of a thread

TYPE = re.compile(r"pred|[bus](8|16|32|64)(x2)?|b?f16(x2)?|tf32|f32|f64|e\dm\dx2")


@dataclass(frozen=True)
class Form:
    name: str
    body: str  # it reads %a0, %a1, ... and writes %d0, %d1, ...
    results: tuple[str, ...]
    operands: tuple[str, ...]
    arch: int = 80  # the first that has it
    # How far two results of an approximation may be apart: a share of the larger, and an amount.
    error: tuple[float, float] = (0, 0)

    def runs_on(self, arch: int) -> bool:
        """Some instructions are for sm_90a alone, and later GPUs lack them."""
        is_for_one = "wgmma" in self.body or "tensormap.replace" in self.body
        return self.arch == arch or (self.arch < arch and not is_for_one)


def bits_of(type_name: str) -> int:
    """Of the register that holds it."""
    if re.fullmatch(r"[bus]8|[bus]16|b?f16|e\dm\dx2", type_name):
        return 16
    return 64 if type_name.endswith("64") else 32


def expand(pattern: str) -> Iterator[str]:
    """As a shell expands a{,b,c}."""
    parts = re.split(r"\{([^{}]*)\}", pattern)
    choices = (part.split(",") if n % 2 else [part] for n, part in enumerate(parts))
    return map("".join, itertools.product(*choices))


def types_in(mnemonic: str) -> list[str]:
    return [word for word in mnemonic.split(".") if TYPE.fullmatch(word)]


def forms(
    pattern: str,
    signature: str,
    body: str = "",
    arch: int = 80,
    error: tuple[float, float] = (0, 0),
) -> Iterator[Form]:
    """The signature lists the results' types, a colon, and the operands'. In it, T is the last type
    that the mnemonic names, D the first, and W twice as wide as T. In a body, @ is the mnemonic;
    without one, the results and the operands follow it in order.
    """
    for mnemonic in expand(pattern):
        named = types_in(mnemonic) or [""]
        letters = {"T": named[-1], "D": named[0]}
        letters["W"] = re.sub(r"\d+", lambda bits: str(2 * int(bits[0])), named[-1])
        results, operands = (
            tuple(letters.get(word, word) for word in side.split()) for side in signature.split(":")
        )
        registers = [f"%d{n}" for n in range(len(results))]
        registers += [f"%a{n}" for n in range(len(operands))]
        text = (body or f"@ {', '.join(registers)};").replace("@ ", f"{mnemonic} ")
        yield Form(mnemonic, text, results, operands, arch, error)


def _declare(register: str, type_name: str) -> str:
    return f".reg .{'pred' if type_name == 'pred' else f'b{bits_of(type_name)}'} {register};"


def kernel(form: Form, name: str) -> str:
    """Besides its operands, a body has %t and %u, %p and %wide to use. It has 32 bytes of its own
    at %global, %shared and %local, and its warp's shared memory starts at %warp.
    """
    lines = [
        f".visible .entry {name}(.param .u64 operands, .param .u64 results, .param .u64 spare) {{",
        ".reg .b32 %id, %t, %u, %shared, %warp; .reg .pred %p;",
        ".reg .b64 %in, %out, %global, %local, %wide;",
        ".shared .align 128 .b8 memory[4096]; .local .align 32 .b8 stack[32];",
        "mov.u32 %t, %tid.x; mov.u32 %id, %ctaid.x; mad.lo.u32 %id, %id, 128, %t;",
        "mov.u32 %shared, memory; and.b32 %u, %t, 96; mad.lo.u32 %warp, %u, 32, %shared;",
        "mad.lo.u32 %shared, %t, 32, %shared; mov.u64 %local, stack;",
    ]
    sizes = {"in": len(form.operands) * SLOT, "out": len(form.results) * SLOT, "global": 32}
    for parameter, (register, size) in zip(
        ("operands", "results", "spare"), sizes.items(), strict=True
    ):
        lines.append(f"ld.param.u64 %{register}, [{parameter}];")
        lines.append(f"mad.wide.u32 %{register}, %id, {size}, %{register};")
    for n, type_name in enumerate(form.operands):
        lines.append(_declare(f"%a{n}", type_name))
        if type_name == "pred":
            lines.append(f"ld.global.b32 %t, [%in+{n * SLOT}]; setp.ne.u32 %a{n}, %t, 0;")
        else:
            lines.append(f"ld.global.b{bits_of(type_name)} %a{n}, [%in+{n * SLOT}];")
    lines += [_declare(f"%d{n}", type_name) for n, type_name in enumerate(form.results)]
    lines.append(f"{{ {form.body} }}")
    for n, type_name in enumerate(form.results):
        if type_name == "pred":
            lines.append(f"selp.u32 %t, 1, 0, %d{n}; st.global.b32 [%out+{n * SLOT}], %t;")
        else:
            lines.append(f"st.global.b{bits_of(type_name)} [%out+{n * SLOT}], %d{n};")
    return "\n".join([*lines, "ret; }\n"])


def module(batch: list[Form], arch: int) -> str:
    """Its kernels are k0, k1, ..."""
    target = "sm_90a" if arch == 90 else f"sm_{min(arch, 90)}"
    head = f".version 8.5\n.target {target}\n.address_size 64\n"
    return head + "".join(kernel(form, f"k{n}") for n, form in enumerate(batch))
