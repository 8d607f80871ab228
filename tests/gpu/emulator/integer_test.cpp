// Expected values are worked out from the semantics in the PTX manual.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("integer arithmetic") {
  check_all({
      {"add.s32 %r0, 0x7fffffff, 1;", 0x80000000},
      {"add.sat.s32 %r0, 0x7fffffff, 1;", 0x7fffffff},
      {"sub.sat.s32 %r0, -2, 0x7fffffff;", 0x80000000},
      {"mul.hi.s32 %r0, -2, 0x40000000;", 0xffffffff},
      {"mul.hi.u32 %r0, -2, 0x40000000;", 0x3fffffff},
      {"mul.wide.u16 %r0, 0xffff, 0xffff;", 0xfffe0001},
      {"mul.wide.s16 %r0, 0xffff, 3;", 0xfffffffd},
      {"mad.lo.s32 %r0, -3, 5, 1;", 0xfffffff2},
      {"div.s32 %r0, -7, 2;", 0xfffffffd},
      {"div.u32 %r0, -7, 2;", 0x7ffffffc},
      {"div.u32 %r0, 5, -1;", 0},
      {"rem.s32 %r0, -7, 2;", 0xffffffff},
      {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"abs.s32 %r0, -5;", 5},
      {"neg.s32 %r0, 0x80000000;", 0x80000000},
      {"min.s32 %r0, -1, 1;", 0xffffffff},
      {"min.u32 %r0, -1, 1;", 1},
      {"add.u16 %h0, 0xffff, 2; cvt.u32.u16 %r0, %h0;", 1},
  });
  check_all({{"add.s64 %d0, 0xffffffff, 1;", 0x100000000},
             {"mul.wide.s32 %d0, -2, 0x40000000;", 0xffffffff80000000},
             {"mad.wide.u32 %d0, -1, -1, 1;", 0xfffffffe00000002},
             {"mul.hi.u64 %d0, -1, 16;", 15},
             {"div.s64 %d0, -0x200000000, 2;", 0xffffffff00000000},
             {"min.s64 %d0, 0x100000000, 0xffffffff;", 0xffffffff}},
            true);
}

TEST_CASE("logic, shifts and bit fields") {
  check_all({
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.u32 %r0, -1, 33;", 0},
      {"shr.s32 %r0, -8, 40;", 0xffffffff},
      {"shr.s16 %h0, 0x8000, 4; cvt.u32.u16 %r0, %h0;", 0xf800},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 %r0, 5, 9, 40;", 9},
      {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740;", 0xff774480},
      {"bfe.u32 %r0, 0xabcd, 4, 8;", 0xbc},
      {"bfe.s32 %r0, 0xabcd, 4, 8;", 0xffffffbc},
      {"bfe.s32 %r0, 0x80000000, 28, 20;", 0xfffffff8},
      {"bfe.s32 %r0, -1, 3, 0;", 0},
      {"bfi.b32 %r0, 0xff, 0x1000, 28, 8;", 0xf0001000},
      {"popc.b64 %r0, -1;", 64},
      {"clz.b32 %r0, 0;", 32},
      {"brev.b32 %r0, 6;", 0x60000000},
      {"bfind.s32 %r0, -3;", 1},
      {"bfind.u32 %r0, 0;", 0xffffffff},
      {"cnot.b32 %r0, 0;", 1},
      {"mov.pred %p0, -1; not.pred %p1, %p0; xor.pred %p2, %p0, %p1; selp.b32 %r0, 7, 8, %p2;", 7},
  });
  check_all({{"shl.b64 %d0, 3, 63;", 0x8000000000000000},
             {"shr.s64 %d0, -0x100000000, 8;", 0xffffffffff000000}},
            true);
}

TEST_CASE("packing and integer conversion") {
  check_all({
      {"mov.b16 %h0, -1; mov.b16 %h1, 2; mov.b32 %r0, {%h0, %h1};", 0x0002ffff},
      {"mov.b32 {_, %h1}, 0x12345678; cvt.u32.u16 %r0, %h1;", 0x1234},
      {"mov.b64 {%r1, %r0}, 0x1122334455667788;", 0x11223344},
      {"cvt.s32.s8 %r0, 0x180;", 0xffffff80},
      {"cvt.sat.u8.s32 %r0, -4;", 0},
      {"cvt.sat.s16.u32 %r0, -1;", 0x7fff},
      {"mov.b64 %d1, 0x500000006; cvt.u32.u64 %r0, %d1;", 6},
  });
  check_all(
      {{"cvt.s64.s32 %d0, -2;", 0xfffffffffffffffe},
       {"cvt.u64.u32 %d0, -2;", 0xfffffffe},
       {"mov.b64 %d1, 1; mov.b64 %d2, -7; mov.b128 %q0, {%d1, %d2}; mov.b128 {%d3, %d0}, %q0;",
        0xfffffffffffffff9}},
      true);
}

TEST_CASE("comparisons") {
  const auto holds = [](const std::string& test) {
    return word(test + "; selp.u32 %r0, 1, 0, %p0;") == 1;
  };
  CHECK(holds("setp.lt.s32 %p0, -1, 0"));
  CHECK_FALSE(holds("setp.lt.u32 %p0, -1, 0"));
  CHECK(holds("setp.hi.u64 %p0, 0x100000000, 5"));
  CHECK(holds("mov.b32 %r1, 0x10005; cvt.u16.u32 %h0, %r1; setp.eq.s16 %p0, %h0, 5"));
  CHECK(holds("setp.eq.s32 %p1|%p0, 1, 2"));
  CHECK_FALSE(holds("mov.pred %p0, 1; setp.eq.and.s32 %p0, 1, 1, !%p0"));
  CHECK_FALSE(holds("setp.ne.f32 %p0, 0f7fc00000, 0f3f800000"));
  CHECK(holds("setp.equ.f32 %p0, 0f7fc00000, 0f3f800000"));
  CHECK(holds("setp.eq.f32 %p0, 0f80000000, 0f00000000"));
  CHECK(holds("setp.eq.ftz.f32 %p0, 0f00000001, 0f00000000"));
  CHECK(holds("testp.subnormal.f32 %p0, 0f00000001"));
  // 1 <= 2 in the lower halves, and 2 > 1 in the upper ones.
  CHECK(word("mov.b32 %r1, 0x40003c00; mov.b32 %r2, 0x3c004000; set.le.u32.f16x2 %r0, %r1, %r2;") ==
        0xffff);
  CHECK(word("set.gt.f32.s32 %r0, 2, 1;") == bits(1));
}

}  // namespace
}  // namespace ptxemu::test
