"""The forms that need memory or other lanes."""

from collections.abc import Iterator

from differential.form import Form, bits_of, expand, forms

SYNC = "bar.warp.sync -1;"
SPACES = {"global": "%global", "shared": "%shared", "local": "%local"}


def registers(letter: str, first: int, count: int) -> str:
    return "{" + ", ".join(f"%{letter}{n}" for n in range(first, first + count)) + "}"


def memory() -> Iterator[Form]:
    for space, at in SPACES.items():
        fill = f"st.{space}.v2.b64 [{at}], {{%a0, %a1}};"
        yield from forms(
            f"ld.{space}.{{u8,s8,u16,s16,u32,s32,b64}}", "b64 : b64 b64", f"{fill} @ %d0, [{at}+8];"
        )
        yield from forms(
            f"ld.{space}.v4.{{u8,s8,s16,b32}}",
            "b32 b32 b32 b32 : b64 b64",
            f"{fill} @ {registers('d', 0, 4)}, [{at}];",
        )
        check = f"{fill} @ [{at}], %a1; ld.{space}.b64 %d0, [{at}];"
        yield from forms(f"st.{space}.{{b8,b16,b32,b64}}", "b64 : b64 b64", check)
        generic = f"cvt.u64.u32 %wide, {at};" if space == "shared" else f"mov.u64 %wide, {at};"
        generic += f"{fill} @ %wide, %wide; ld.b64 %d0, [%wide+8]; isspacep.shared %d1, %wide;"
        generic += f"cvta.to.{space}.u64 %wide, %wide; ld.{space}.b64 %d2, [%wide];"
        yield from forms(f"cvta.{space}.u64", "b64 pred b64 : b64 b64", generic)
    hints = "{.ca,.cg,.cs,.lu,.cv,.weak,.volatile,.relaxed.gpu,.acquire.cta,.acquire.sys}"
    yield from forms(
        f"ld{hints}.global.b32", "T : T", "st.global.b32 [%global], %a0; @ %d0, [%global];"
    )
    yield from forms(
        "{ld.global.nc,ldu.global}.b32", "T : T", "ld.param.u64 %wide, [operands]; @ %d0, [%wide];"
    )
    hints = "{.wb,.wt,.volatile,.relaxed.cta,.release.gpu}"
    yield from forms(
        f"st{hints}.global.b32", "T : T", "@ [%global], %a0; ld.global.b32 %d0, [%global];"
    )


def atomic() -> Iterator[Form]:
    updates = ["add.{u32,s32,u64,f32,f64}", "add.noftz.{f16,f16x2}", "{min,max}.{u32,s32,u64,s64}"]
    updates += ["{and,or,xor}.{b32,b64}", "{inc,dec}.u32"]
    patterns = [(f"{{atom,red}}.{update}", 80) for update in updates]
    patterns += [("atom.exch.{b32,b64}", 80), ("atom.cas.{b16,b32,b64}", 80)]
    patterns += [("atom.acq_rel.gpu.add.u32", 80), ("{atom,red}.add.noftz.{bf16,bf16x2}", 90)]
    for pattern, arch in patterns:
        for mnemonic in expand(pattern):
            bits = bits_of(mnemonic.rpartition(".")[2])
            for space in ("global", "shared"):
                at = f"[{SPACES[space]}]"
                update = f"@ %d0, {at}, %a1{', %a2' * ('cas' in mnemonic)};"
                if mnemonic.startswith("red"):
                    update = f"mov.b{bits} %d0, %a0; @ {at}, %a1;"
                body = f"st.{space}.b{bits} {at}, %a0; {update} ld.{space}.b{bits} %d1, {at};"
                yield from forms(mnemonic.replace(".", f".{space}.", 1), "T T : T T T", body, arch)


def async_copy() -> Iterator[Form]:
    waits = ("cp.async.wait_all;", "cp.async.commit_group; cp.async.wait_group 0;")
    for n, (cache, size) in enumerate((("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16))):
        body = "st.shared.v2.b64 [%shared], {%a1, %a0}; ld.param.u64 %wide, [operands];"
        body += f"mad.wide.u32 %wide, %id, 16, %wide; rem.u32 %t, %id, {size + 1};"
        body += f"cp.async.{cache}.shared.global [%shared], [%wide], {size}, %t; {waits[n % 2]}"
        body += "ld.shared.v2.b64 {%d0, %d1}, [%shared];"
        yield Form(f"cp.async.{cache} of {size}", body, ("b64", "b64"), ("b64", "b64"))


def exchange() -> Iterator[Form]:
    yield from forms(
        "shfl.sync.{up,down,bfly,idx}.b32", "T pred : T T T", "@ %d0|%d1, %a0, %a1, %a2, -1;"
    )
    # The lanes of a warp must sometimes agree.
    alike = "setp.lt.or.u32 %p, %id, 64, %a0; setp.lt.and.u32 %p, %id, 448, %p;"
    yield from forms(
        "vote.sync.{all.pred,any.pred,uni.pred,ballot.b32}", "T : pred", f"{alike} @ %d0, %p, -1;"
    )
    yield from forms("redux.sync.{add,min,max}.{u32,s32}", "T : T", "@ %d0, %a0, -1;")
    yield from forms("redux.sync.{and,or,xor}.b32", "T : T", "@ %d0, %a0, -1;")
    for bits in ("b32", "b64"):
        few = f"setp.lt.u32 %p, %id, 64; selp.{bits} %a0, 5, %a0, %p;"
        yield from forms(f"match.any.sync.{bits}", "b32 : T", f"{few} @ %d0, %a0, -1;")
        yield from forms(f"match.all.sync.{bits}", "b32 pred : T", f"{few} @ %d0|%d1, %a0, -1;")
    yield from forms("activemask.b32", "T :", f"{SYNC} @ %d0;")
    yield from forms("{bar,bar.cta}.red.{popc.u32,and.pred,or.pred}", "T : pred", "@ %d0, 1, %a0;")
    for name in expand(
        "%{laneid,ntid.x,nctaid.x,lanemask_eq,lanemask_lt,lanemask_le,lanemask_gt,lanemask_ge}"
    ):
        yield Form(f"mov of {name}", f"mov.u32 %d0, {name};", ("u32",), ())
    jump = "and.b32 %t, %a0, 1; T: .branchtargets A, B; brx.idx %t, T;"
    jump += "A: mov.u32 %d0, 3; bra.uni C; B: mov.u32 %d0, 5; C: barrier.sync 0;"
    yield Form("brx.idx", jump, ("u32",), ("u32",))


def _mma(shape: str, types: str, a: int, b: int, arch: int = 80) -> Iterator[Form]:
    """With so many registers of A and of B."""
    for mnemonic in expand(f"mma.sync.aligned.{shape}.row.col{types}"):
        sums, factors = mnemonic.split(".")[-4:-2]
        c = 2 if sums == "f16" else 4
        of_sums = "f16x2" if sums == "f16" else sums
        of_factors = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32"}.get(factors, "b32")
        signature = f"{f'{of_sums} ' * c}: {f'{of_factors} ' * (a + b)}{f'{of_sums} ' * c}"
        operands = (
            registers("d", 0, c),
            registers("a", 0, a),
            registers("a", a, b),
            registers("a", a + b, c),
        )
        yield from forms(mnemonic, signature, f"@ {', '.join(operands)};", arch)


def matrix() -> Iterator[Form]:
    halves = "{.f32.f16.f16.f32,.f16.f16.f16.f16,.f32.bf16.bf16.f32}"
    for b, of_halves, of_tf32, of_bytes in ((1, 8, 4, 16), (2, 16, 8, 32)):
        yield from _mma(f"m16n8k{of_halves}", halves, 2 * b, b)
        yield from _mma(f"m16n8k{of_tf32}", ".f32.tf32.tf32.f32", 2 * b, b)
        yield from _mma(f"m16n8k{of_bytes}", "{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32", 2 * b, b)
    yield from _mma("m16n8k32", ".f32.{e4m3,e5m2}.{e4m3,e5m2}.f32", 4, 2, 89)
    yield from forms("movmatrix.sync.aligned.m8n8.trans.b16", "b32 : b32")
    fill = f"st.shared.v2.b64 [%shared], {{%a0, %a1}}; {SYNC}"
    for n in (1, 2, 4):
        pattern = f"ldmatrix.sync.aligned.m8n8.x{n}{{,.trans}}.shared.b16"
        yield from forms(
            pattern, f"{'b32 ' * n}: b64 b64", f"{fill} @ {registers('d', 0, n)}, [%shared];"
        )


def wmma() -> Iterator[Form]:
    """PTX leaves the fragments' layout open, so whole products go from memory to memory."""
    shapes = [
        (shape, name) for shape in ("m16n16k16", "m32n8k16", "m8n32k16") for name in ("f16", "bf16")
    ]
    for shape, name in [*shapes, ("m16n16k8", "tf32")]:
        counts = {"m32n8k16": (8, 2), "m8n32k16": (2, 8)}.get(shape, (4, 4))
        a, b = (8, 8) if name == "f16" else counts
        types = "f32.f32" if name == "f16" else f"f32.{name}.{name}.f32"
        for of_a, of_b in (("row", "col"), ("col", "row")):
            x, y, sums = registers("x", 0, a), registers("y", 0, b), registers("s", 0, 8)
            body = ".reg .b32 %x<8>, %y<8>, %s<8>;"
            body += f"st.shared.v4.b32 [%shared], {registers('a', 0, 4)};"
            body += f"st.shared.v4.b32 [%shared+16], {registers('a', 4, 4)}; {SYNC}"
            body += f"wmma.load.a.sync.aligned.{of_a}.{shape}.shared.{name} {x}, [%warp];"
            body += f"wmma.load.b.sync.aligned.{of_b}.{shape}.shared.{name} {y}, [%warp];"
            body += f"wmma.load.c.sync.aligned.{of_a}.{shape}.shared.f32 {sums}, [%warp];"
            product = f"wmma.mma.sync.aligned.{of_a}.{of_b}.{shape}.{types}"
            body += f"{product} {sums}, {x}, {y}, {sums}; {SYNC}"
            body += f"wmma.store.d.sync.aligned.{of_b}.{shape}.shared.f32 [%warp], {sums}; {SYNC}"
            body += f"ld.shared.v4.b32 {registers('d', 0, 4)}, [%shared];"
            body += f"ld.shared.v4.b32 {registers('d', 4, 4)}, [%shared+16];"
            yield Form(product, body, ("f32",) * 8, ("f32" if name == "tf32" else f"{name}x2",) * 8)


FAMILIES = (memory, atomic, async_copy, exchange, matrix, wmma)
