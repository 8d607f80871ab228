"""Forms that only Hopper has, and mbarrier, which came with Ampere."""

from collections.abc import Iterator

from differential.cooperative import registers
from differential.form import Form, expand, forms

TILES = ".shared .align 1024 .b8 tiles[16384];"
FIRST = "mov.u32 %t, %tid.x; setp.eq.u32 %p, %t, 0;"
PUBLISH = "fence.proxy.async; bar.sync 0;"
STORES_LAND = f"cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; {PUBLISH}"


def mbarrier() -> Iterator[Form]:
    """Each thread has a barrier of its own, which expects two to five arrivals."""
    start = "and.b32 %t, %a0, 3; add.u32 %t, %t, 2; mbarrier.init.shared.b64 [%shared], %t;"
    arrive = "mbarrier.arrive.shared.b64 %wide, [%shared];"
    tests = "mbarrier.test_wait.shared.b64 %d0, [%shared], %wide;"
    tests += "mbarrier.test_wait.parity.shared.b64 %d1, [%shared], 1;"
    bytes_come = "mbarrier.complete_tx.relaxed.cta.shared.b64 [%shared], 32;"
    for name, body, arch in [
        ("arrive", arrive * 3, 80),
        ("arrive_drop", "mbarrier.arrive_drop.shared.b64 _, [%shared];" + arrive * 2, 80),
        (
            "expect_tx",
            "mbarrier.arrive.expect_tx.shared.b64 _, [%shared], 64;" + bytes_come + arrive,
            90,
        ),
        (
            "complete_tx",
            "mbarrier.expect_tx.relaxed.cta.shared.b64 [%shared], 32;" + arrive * 2 + bytes_come,
            90,
        ),
    ]:
        yield Form(f"mbarrier.{name}", start + body + tests, ("pred", "pred"), ("u32",), arch)
    body = "mbarrier.arrive.noComplete.shared.b64 %wide, [%shared], 1;"
    body += "mbarrier.pending_count.b64 %d0, %wide;"
    yield Form("mbarrier.pending_count", start + body, ("u32",), ("u32",))


def warps_and_clusters() -> Iterator[Form]:
    yield from forms("elect.sync", "pred :", "@ _|%d0, -1;", 90)
    body = "st.shared.u32 [%shared], %a0; barrier.cluster.arrive; barrier.cluster.wait;"
    body += "xor.b32 %t, %shared, 32; mapa.shared::cluster.u32 %t, %t, 0;"
    body += "ld.shared::cluster.u32 %d0, [%t]; getctarank.shared::cluster.u32 %d1, %t;"
    yield Form("mapa", body, ("u32", "u32"), ("u32",), 90)
    for n in (1, 2, 4):
        body = "st.shared.v4.b32 [%shared], {0, 0, 0, 0}; bar.sync 0;"
        body += f"@ [%shared], {registers('a', 0, n)};"
        body += f"bar.sync 0; ld.shared.v4.b32 {registers('d', 0, 4)}, [%shared];"
        pattern = f"stmatrix.sync.aligned.m8n8.x{n}{{,.trans}}.shared.b16"
        yield from forms(pattern, f"{'b32 ' * 4}: {'b32 ' * n}", body, 90)
    body = f"st.global.v2.f32 [%global], {registers('a', 0, 2)};"
    body += f"@ {registers('d', 0, 2)}, [%global], {{%a1, %a0}};"
    body += f"ld.global.v2.f32 {registers('d', 2, 2)}, [%global];"
    yield from forms("atom.global.add.v2.f32", "T T T T : T T", body, 90)


def bulk_reductions() -> Iterator[Form]:
    kinds = "{add.f32,add.f64,add.noftz.f16,add.noftz.bf16,min.f16,max.bf16,"
    kinds += "add.u32,min.s32,inc.u32,xor.b64}"
    for kind in expand(kinds):
        mnemonic = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{kind}"
        element = kind.rpartition(".")[2]
        word = {"f16": "f16x2", "bf16": "bf16x2"}.get(element, element)
        count, bits = (2, 64) if element.endswith("64") else (4, 32)
        vector = f"v{count}.b{bits}"
        body = f"st.global.{vector} [%global], {registers('a', 0, count)};"
        body += f"st.shared.{vector} [%shared], {registers('a', count, count)}; {PUBLISH}"
        body += f"{mnemonic} [%global], [%shared], 16; {STORES_LAND}"
        body += f"ld.global.{vector} {registers('d', 0, count)}, [%global];"
        yield Form(mnemonic, body, (word,) * count, (word,) * 2 * count, 90)


def tensor_copies() -> Iterator[Form]:
    """The operands are 30 rows of 60 words. A box crosses their first row and last column."""
    for name, element, swizzle, width, fill in [
        *((f"swizzle {width}", 2, n, width, 0) for n, width in enumerate((16, 32, 64, 128))),
        ("rows narrower than the swizzle", 2, 3, 64, 0),
        ("NaN outside", 7, 0, 64, 1),
        ("tf32", 11, 0, 64, 0),
    ]:
        fields = [
            *("global_address.b64 %in", "rank.b32 1", f"elemtype.b32 {element}"),
            *("global_dim.b32 0, 60", "global_dim.b32 1, 30", "global_stride.b64 0, 256"),
            *(f"box_dim.b32 0, {width // 4}", "box_dim.b32 1, 16", f"fill_mode.b32 {fill}"),
            *("element_stride.b32 0, 1", "element_stride.b32 1, 1", f"swizzle_mode.b32 {swizzle}"),
        ]
        body = f"{TILES} .shared .align 8 .b64 landed; .reg .pred %done; {FIRST}"
        body += "st.shared.v2.b64 [%shared], {0, 0}; st.shared.v2.b64 [%shared+16], {0, 0};"
        body += "mov.u32 %u, tiles; mad.lo.u32 %u, %t, 16, %u;"
        body += "st.shared.v2.b64 [%u], {0, 0}; bar.sync 0;"
        for field in fields:
            mnemonic, _, value = field.partition(" ")
            mnemonic = mnemonic.replace(".", ".shared::cta.b1024.")
            body += f"@%p tensormap.replace.tile.{mnemonic} [memory], {value};"
        body += f"@%p mbarrier.init.shared.b64 [landed], 1; {PUBLISH}"
        body += "and.b64 %wide, %global, -1024; setp.ge.u32 %done, %t, 32; @%done bra WAIT;"
        body += (
            "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
        )
        body += " [%wide], [memory], 128; fence.proxy.tensormap::generic.acquire.gpu [%wide], 128;"
        body += f"@%p mbarrier.arrive.expect_tx.shared.b64 _, [landed], {16 * width};"
        body += "@%p cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        body += " [tiles], [%wide, {52, -3}], [landed];"
        body += "WAIT: mbarrier.try_wait.parity.shared.b64 %done, [landed], 0; @!%done bra WAIT;"
        body += f"ld.shared.v4.b32 {registers('d', 0, 4)}, [%u];"
        results = ("f32" if fill else "b32",) * 4
        yield Form(f"cp.async.bulk.tensor, {name}", body, results, ("b64",) * 8, 90)


def _product(types: str, width: int, transposed: bool, from_registers: bool, signs: str) -> Form:
    sums, factors, _ = types.split(".")[-3:]
    depth = {"f16": 16, "bf16": 16, "tf32": 8}.get(factors, 32)
    count = 4 if sums == "f16" else 8
    swizzle = {16: 0, 128: 1, 64: 2, 32: 3}[width]
    leading, stride = (128, 256) if width == 16 else (16 * width, 8 * width)
    bits = leading // 16 << 16 | stride // 16 << 32 | swizzle << 62
    body = f"{TILES} .reg .b64 %left; mov.u32 %u, tiles; shr.u32 %t, %u, 4; and.b32 %t, %t, 16383;"
    body += f"cvt.u64.u32 %left, %t; or.b64 %left, %left, {bits:#x}; add.u64 %wide, %left, 512;"
    body += "mov.u32 %t, %tid.x; mad.lo.u32 %u, %t, 16, %u;"
    for n in range(8):
        words = ", ".join(f"%a{(n + step * (n // 4 + 1)) % 4}" for step in range(4))
        body += f"st.shared.v4.b32 [%u+{2048 * n}], {{{words}}};"
    body += "".join(f"mov.b32 %d{n}, %a{4 + n};" for n in range(count))
    mnemonic = f"wgmma.mma_async.sync.aligned.m64n16k{depth}.{types}"
    operands = [
        registers("d", 0, count),
        registers("a", 0, 4) if from_registers else "%left",
        "%wide",
        "1",
    ]
    operands += [signs] * (sums != "s32")
    operands += [str(int(transposed))] * (depth == 16) * (1 if from_registers else 2)
    body += f"{PUBLISH} wgmma.fence.sync.aligned; {mnemonic} {', '.join(operands)};"
    body += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    of_sums = "f16x2" if sums == "f16" else sums
    of_factors = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32"}.get(factors, "b32")
    name = f"{mnemonic}, swizzle {width}{', MN-major' * transposed}"
    name += f"{', A in registers' * from_registers}"
    return Form(
        f"{name}, signs {signs}",
        body,
        (of_sums,) * count,
        (of_factors,) * 4 + (of_sums,) * count,
        90,
    )


def wgmma() -> Iterator[Form]:
    for width in (16, 32, 64, 128):
        for transposed in (False, True):
            yield _product("f32.f16.f16", width, transposed, False, "1, 1")
    floats = "{f32.f16.f16,f16.f16.f16,f32.bf16.bf16,f32.tf32.tf32}"
    patterns = (floats, "{f32,f16}.{e4m3,e5m2}.{e4m3,e5m2}", "{,satfinite.}s32.{s8,u8}.{s8,u8}")
    for types in (types for pattern in patterns for types in expand(pattern)):
        yield _product(types, 128, False, True, "1, 1")
        yield _product(types, 64, False, False, "-1, 1")


FAMILIES = (mbarrier, warps_and_clusters, bulk_reductions, tensor_copies, wgmma)
