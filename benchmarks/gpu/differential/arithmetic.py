"""The forms that compute a thread's registers from its registers."""

from collections.abc import Iterator

from differential.form import Form, expand, forms

INTEGERS = "{u16,s16,u32,s32,u64,s64}"
WORDS = "{u32,s32,u64,s64}"
BITS = "{b16,b32,b64}"
ROUND = "{rn,rz,rm,rp}"
TO_INTEGRAL = "{rni,rzi,rmi,rpi}"
ANY_INTEGER = "{u8,s8,u16,s16,u32,s32,u64,s64}"
ORDERS = "eq,ne,lt,le,gt,ge"
FLOAT_ORDERS = f"{{{ORDERS},equ,neu,ltu,leu,gtu,geu,num,nan}}"
ULP = 2.0**-23

# Whichever way the flag is set, the next instruction shows what has become of it.
CARRY = "add.cc.u32 %t, %a0, %a0; @ {}; addc.u32 %d1, 0, 0;"


def integer() -> Iterator[Form]:
    yield from forms(f"{{add,sub,min,max,mul.lo,mul.hi}}.{INTEGERS}", "T : T T")
    # PTX leaves a division by zero open, and that of the lowest number by -1.
    for bits in (16, 32, 64):
        divide = f"or.b{bits} %a1, %a1, 4; and.b{bits} %a1, %a1, -3; @ %d0, %a0, %a1;"
        yield from forms(f"{{div,rem}}.{{u,s}}{bits}", "T : T T", divide)
    yield from forms("{add,sub}.sat.s32", "T : T T")
    yield from forms("mul.wide.{u16,s16,u32,s32}", "W : T T")
    yield from forms("mad.wide.{u16,s16,u32,s32}", "W : T T W")
    yield from forms(f"{{mad.lo,mad.hi,sad}}.{INTEGERS}", "T : T T T")
    yield from forms("{mad,mad24}.hi.sat.s32", "T : T T T")
    yield from forms("{neg,abs}.{s16,s32,s64}", "T : T")
    yield from forms("mul24.{lo,hi}.{u32,s32}", "T : T T")
    yield from forms("mad24.{lo,hi}.{u32,s32}", "T : T T T")
    yield from forms("{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "b32 : b32 b32 b32")
    yield from forms("vabsdiff{2,4}.{u32,s32}.{u32,s32}.{u32,s32}{,.sat,.add}", "b32 : b32 b32 b32")
    yield from forms("{vshl,vshr}.u32.u32.u32.clamp.add", "b32 : b32 u32 b32")
    yield from forms("{add,min,max}.{u16x2,s16x2}", "T : T T", arch=90)
    yield from forms("{min,max}.relu.{s16x2,s32}", "T : T T", arch=90)
    sums = f"{{add.cc,addc,addc.cc}}.{WORDS}"
    yield from forms(sums, "T u32 : u32 T T", CARRY.format("%d0, %a1, %a2"))
    products = f"{{mad.lo.cc,mad.hi.cc,madc.lo,madc.hi,madc.lo.cc,madc.hi.cc}}.{WORDS}"
    yield from forms(products, "T u32 : u32 T T T", CARRY.format("%d0, %a1, %a2, %a3"))
    borrow = "sub.cc.u32 %t, 7, %a0; @ %d0, %a1, %a2; subc.u32 %d1, 0, 0;"
    yield from forms(f"{{sub.cc,subc,subc.cc}}.{WORDS}", "T u32 : u32 T T", borrow)


def logic() -> Iterator[Form]:
    yield from forms("{and,or,xor}.{pred,b16,b32,b64}", "T : T T")
    yield from forms("{not,mov}.{pred,b16,b32,b64}", "T : T")
    yield from forms(f"cnot.{BITS}", "T : T")
    yield from forms(f"{{shl,shr}}.{BITS}", "T : T u32")
    yield from forms(f"shr.{INTEGERS}", "T : T u32")
    yield from forms("shf.{l,r}.{wrap,clamp}.b32", "T : T T u32")
    yield from forms(
        "lop3.b32", "T : T T T", "@ %t, %a0, %a1, %a2, 0x6a; @ %d0, %t, %a2, %a0, 0xd2;"
    )
    yield from forms("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "T : T T T")
    yield from forms(f"bfe.{WORDS}", "T : T u32 u32")
    yield from forms("bfi.{b32,b64}", "T : T T u32 u32")
    yield from forms("{popc,clz}.{b32,b64}", "u32 : T")
    yield from forms("brev.{b32,b64}", "T : T")
    yield from forms(f"bfind{{,.shiftamt}}.{WORDS}", "u32 : T")
    yield from forms("bmsk.{wrap,clamp}.b32", "T : u32 u32")
    yield from forms("szext.{wrap,clamp}.{u32,s32}", "T : T u32")
    yield from forms("fns.b32", "T : T u32 s32", "and.b32 %t, %a1, 31; @ %d0, %a0, %t, %a2;")
    yield from forms("mov.b64", "T b32 b32 : b32 b32", "@ %d0, {%a0, %a1}; @ {%d2, %d1}, %d0;")


def floating() -> Iterator[Form]:
    for flags, name in (("{,.ftz}{,.sat}", "f32"), ("", "f64")):
        yield from forms(f"{{add,sub,mul}}{{,.rn,.rz,.rm,.rp}}{flags}.{name}", "T : T T")
        yield from forms(f"{{fma,mad}}.{ROUND}{flags}.{name}", "T : T T T")
    for name in ("{,.ftz}.f32", ".f64"):
        yield from forms(f"div.{ROUND}{name}", "T : T T")
        yield from forms(f"{{rcp,sqrt}}.{ROUND}{name}", "T : T")
        yield from forms(f"{{neg,abs}}{name}", "T : T")
    yield from forms("{min,max}{,.ftz}{,.NaN}.f32", "T : T T")
    yield from forms("{min.f64,max.f64,copysign.f32,copysign.f64}", "T : T T")
    yield from forms(
        "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}", "pred : T"
    )


def approximate() -> Iterator[Form]:
    """Each of two results may have the manual's error, and a subnormal may be a last place off."""
    tiny = 2.0**-147
    yield from forms("{ex2,rcp,sqrt,rsqrt}.approx{,.ftz}.f32", "T : T", error=(4 * ULP, tiny))
    yield from forms("div.{approx,full}{,.ftz}.f32", "T : T T", error=(4 * ULP, tiny))
    yield from forms("lg2.approx{,.ftz}.f32", "T : T", error=(4 * ULP, 2.0**-21))
    yield from forms("tanh.approx.f32", "T : T", error=(2.0**-10, tiny))
    within_pi = "min.f32 %t, %a0, 3.14; max.f32 %t, %t, -3.14; @ %d0, %t;"
    yield from forms("{sin,cos}.approx{,.ftz}.f32", "T : T", within_pi, error=(0, 2.0**-19.5))
    yield from forms(
        "{rcp.approx.ftz,rsqrt.approx.ftz,rsqrt.approx}.f64", "T : T", error=(2.0**-19, 0)
    )
    yield from forms("{ex2,tanh}.approx.{f16,f16x2}", "T : T", error=(2.0**-8.9, 2.0**-23))
    yield from forms(
        "{ex2.approx.ftz,tanh.approx}.{bf16,bf16x2}", "T : T", arch=90, error=(2.0**-6, 0)
    )


def half() -> Iterator[Form]:
    halves, brains = "{f16,f16x2}", "{bf16,bf16x2}"
    yield from forms(f"{{add,sub,mul}}{{,.rn}}{{,.ftz}}{{,.sat}}.{halves}", "T : T T")
    yield from forms(f"{{add,sub,mul}}{{,.rn}}.{brains}", "T : T T", arch=90)
    yield from forms(f"fma.rn{{,.ftz}}{{,.sat,.relu}}.{halves}", "T : T T T")
    yield from forms(f"fma.rn{{,.relu}}.{brains}", "T : T T T")
    for types in (f"{{,.ftz}}.{halves}", f".{brains}"):
        yield from forms(f"{{neg,abs}}{types}", "T : T")
    yield from forms(f"{{min,max}}{{,.ftz}}{{,.NaN}}.{halves}", "T : T T")
    yield from forms(f"{{min,max}}{{,.NaN}}.{brains}", "T : T T")


def comparison() -> Iterator[Form]:
    both = "@ %d0|%d1, %a0, %a1;"
    compared = [f"{{{ORDERS}}}.{INTEGERS}", "{lo,ls,hi,hs}.{u16,u32,u64}", f"{{eq,ne}}.{BITS}"]
    for pattern in [*compared, f"{FLOAT_ORDERS}{{.f32,.ftz.f32,.f64}}"]:
        yield from forms(f"setp.{pattern}", "pred pred : T T", both)
    for arch, ftz, name in ((80, "{,.ftz}", "f16"), (90, "", "bf16")):
        yield from forms(f"setp.{FLOAT_ORDERS}{ftz}.{name}", "pred : T T", arch=arch)
        yield from forms(f"setp.{FLOAT_ORDERS}{ftz}.{name}x2", "pred pred : T T", both, arch)
        yield from forms(f"set.{FLOAT_ORDERS}.{{{name}x2,u32}}.{name}x2", "D : T T", arch=arch)
        yield from forms(f"set.{{lt,neu}}.{{{name},u32}}.{name}", "D : T T", arch=arch)
    combined = "@ %d0|%d1, %a0, %a1, !%a2;"
    yield from forms("setp.lt.{and,or,xor}.{s32,f32}", "pred pred : T T pred", combined)
    yield from forms(f"set.{{{ORDERS}}}.{{u32,s32,f32}}.{{u32,s32,s64,f32,f64}}", "D : T T")
    yield from forms("set.lt.{and,or,xor}.{u32,f32}.f32", "D : T T pred")
    yield from forms("selp.{b16,b32,b64,u32,s64,f32,f64}", "T : T T pred")


def _widths(mnemonic: str) -> tuple[range, range]:
    def values(name: str) -> range:
        count = 2 ** int(name[1:])
        return range(count) if name[0] == "u" else range(-count // 2, count // 2)

    to, source = mnemonic.split(".")[-2:]
    return values(to), values(source)


def conversion() -> Iterator[Form]:
    yield from forms(f"cvt.{ANY_INTEGER}.{ANY_INTEGER}", "D : T")
    for mnemonic in expand(f"cvt.sat.{ANY_INTEGER}.{ANY_INTEGER}"):
        to, source = _widths(mnemonic)
        if source.start < to.start or source.stop > to.stop:  # or else ptxas refuses .sat
            yield from forms(mnemonic, "D : T")
    yield from forms(f"cvt.{ROUND}.{{f16,f32,f64}}.{ANY_INTEGER}", "D : T")
    yield from forms(f"cvt.{ROUND}.bf16.{{u16,s16,u32,s32}}", "D : T", arch=90)
    yield from forms(f"cvt.{TO_INTEGRAL}.{ANY_INTEGER}.{{f16,f32,f64}}", "D : T")
    yield from forms(f"cvt.{TO_INTEGRAL}.ftz.{WORDS}.f32", "D : T")
    yield from forms(f"cvt.{TO_INTEGRAL}.{INTEGERS}.bf16", "D : T", arch=90)
    yield from forms(
        "cvt{,.rni,.rzi,.rmi,.rpi}{,.sat}{.f16.f16,.f32.f32,.ftz.f32.f32,.f64.f64}", "D : T"
    )
    yield from forms("cvt{,.sat}.{f32.f16,f64.f16,f64.f32}", "D : T")
    yield from forms("cvt.{ftz.f64.f32,f32.bf16}", "D : T")
    yield from forms(f"cvt.{ROUND}{{,.sat}}.{{f16.f32,f16.f64,f32.f64}}", "D : T")
    yield from forms(f"cvt.{ROUND}.ftz.{{f16.f32,f32.f64}}", "D : T")
    yield from forms(f"cvt.{ROUND}.bf16.{{f16,f64}}", "D : T", arch=90)
    yield from forms("cvt.{rn,rz}{,.relu}{,.satfinite}.{f16,bf16}.f32", "D : T")
    yield from forms("cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32", "D : T T")
    yield from forms("cvt.rna.tf32.f32", "D : T")
    yield from forms("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "D : T T", arch=89)
    yield from forms("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2", "D : T", arch=89)
    yield from forms("cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}", "D : T", arch=89)
    yield from forms("cvt.pack.sat.{u16,s16}.s32", "b32 : s32 s32")
    yield from forms("cvt.pack.sat.{u2,s2,u4,s4,u8,s8}.s32.b32", "b32 : s32 s32 b32")


FAMILIES = (integer, logic, floating, approximate, half, comparison, conversion)
