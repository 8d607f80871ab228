// Each value is worked out by hand from the PTX manual's pseudocode.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("a carry or a borrow passes from one instruction to the next") {
  check_all({
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 6;", 12},
      {"add.cc.s32 %r1, 0x7fffffff, 1; addc.s32 %r0, 5, 6;", 11},
      {"add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 0, 0;", 1},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r1, 0, 0; addc.u32 %r0, 0, 0;", 1},
      {"mov.u32 %r1, -1; add.cc.u32 %r1, %r1, 1; addc.u32 %r0, %r1, 0;", 1},
      {"add.cc.u64 %d0, -1, 2; addc.u32 %r0, 0, 0;", 1},
      {"sub.cc.u32 %r1, 1, 2; subc.u32 %r0, 9, 3;", 5},
      {"sub.cc.u32 %r1, 2, 2; subc.u32 %r0, 9, 3;", 6},
      {"sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, -1, -1; subc.u32 %r0, 0, 0;", 0xffffffff},
      {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;", 0xffffffff},
      {"mad.lo.cc.s32 %r1, -2, 3, 0; madc.hi.s32 %r0, -2, 3, 0;", 0xffffffff},
      {"setp.eq.u32 %p0, 0, 1; add.cc.u32 %r1, -1, 1; @%p0 add.cc.u32 %r1, 0, 0;"
       "addc.u32 %r0, 0, 0;",
       1},
  });
}

TEST_CASE("24-bit products, dot products and sums of differences") {
  check_all({
      {"mul24.lo.u32 %r0, 0x7f000003, 0x1000005;", 15},
      {"mul24.lo.s32 %r0, 0xffffff, 5;", 0xfffffffb},
      {"mul24.hi.u32 %r0, 0xffffff, 0xffffff;", 0xfffffe00},
      {"mul24.hi.s32 %r0, 0x800000, 0x10000;", 0xff800000},
      {"mad24.lo.u32 %r0, 3, 5, 7;", 22},
      {"mad24.hi.sat.s32 %r0, 0x7fffff, 0x7fffff, 0x7fffffff;", 0x7fffffff},
      {"mad.hi.sat.s32 %r0, 0x40000000, -8, 0x80000000;", 0x80000000},
      {"dp4a.u32.u32 %r0, 0xff020304, 0x02010101, 1;", 520},
      {"dp4a.s32.u32 %r0, 0xff020304, 0x02010101, 1;", 8},
      {"dp2a.lo.s32.s32 %r0, 0xffff0100, 0x0000fe03, 0;", 770},
      {"dp2a.hi.u32.s32 %r0, 0x00020001, 0xff050000, 10;", 13},
      {"sad.s32 %r0, -3, 4, 10;", 17},
      {"sad.u32 %r0, -3, 4, 0;", 0xfffffff9},
      {"vabsdiff4.u32.u32.u32 %r0, 0x01ff1000, 0x05000f80, 0;", 0x04ff0180},
      {"vabsdiff2.u32.u32.u32.add %r0, 0x00010009, 0x00050002, 100;", 111},
      {"vshr.u32.u32.u32.clamp.add %r0, 0x100, 4, 1;", 17},
      {"vshl.u32.u32.u32.clamp.add %r0, 1, 32, 1;", 1},
      {"add.u16x2 %r0, 0x0001ffff, 0x00010001;", 0x00020000},
      {"max.s16x2.relu %r0, 0xffff0001, 0xfffe0003;", 3},
      {"min.relu.s32 %r0, -5, 3;", 0},
  });
}

TEST_CASE("packing, masks, extensions and permutations") {
  check_all({
      {"cvt.pack.sat.s16.s32 %r0, 70000, -2;", 0x7ffffffe},
      {"cvt.pack.sat.u16.s32 %r0, -1, 70000;", 0xffff},
      {"cvt.pack.sat.u8.s32.b32 %r0, 300, 7, 0x12345678;", 0x5678ff07},
      {"cvt.pack.sat.s4.s32.b32 %r0, -9, 9, 1;", 0x187},
      {"bmsk.clamp.b32 %r0, 4, 8;", 0xff0},
      {"bmsk.clamp.b32 %r0, 28, 40;", 0xf0000000},
      {"bmsk.clamp.b32 %r0, 32, 1;", 0},
      {"bmsk.wrap.b32 %r0, 33, 34;", 6},
      {"szext.wrap.s32 %r0, 0x1f8, 36;", 0xfffffff8},
      {"szext.clamp.u32 %r0, -1, 36;", 0xffffffff},
      {"szext.clamp.s32 %r0, -1, 0;", 0},
      {"fns.b32 %r0, 0xaaaaaaaa, 3, 1;", 3},
      {"fns.b32 %r0, 0xaaaaaaaa, 2, 2;", 5},
      {"fns.b32 %r0, 0xaaaaaaaa, 2, -1;", 1},
      {"fns.b32 %r0, 0xaaaaaaaa, 2, 0;", 0xffffffff},
      {"prmt.b32.f4e %r0, 0x33221100, 0x77665544, 1;", 0x44332211},
      {"prmt.b32.b4e %r0, 0x33221100, 0x77665544, 0;", 0x55667700},
      {"prmt.b32.rc8 %r0, 0x33221100, 0, 2;", 0x22222222},
      {"prmt.b32.ecl %r0, 0x33221100, 0, 1;", 0x33221111},
      {"prmt.b32.ecr %r0, 0x33221100, 0, 1;", 0x11111100},
      {"prmt.b32.rc16 %r0, 0x33221100, 0, 1;", 0x33223322},
  });
}

TEST_CASE("match finds the lanes that hold the same value") {
  CHECK(each_thread("rem.u32 %r1, %id, 4; match.any.sync.b32 %r0, %r1, -1;") ==
        expected(kLanes, [](u32 t) { return 0x11111111U << t % 4; }));
  CHECK(each_thread("div.u32 %r1, %id, 16; mov.b64 %d0, {%size, %r1};"
                    "match.any.sync.b64 %r0, %d0, -1;")[20] == 0xffff0000);
  const std::string all = "match.all.sync.b32 %r0|%p0, %r1, -1; @!%p0 add.u32 %r0, %r0, 2;";
  CHECK(each_thread("mov.u32 %r1, 9;" + all)[3] == kAllLanes);
  CHECK(each_thread("mov.u32 %r1, %id;" + all)[3] == 2);
}

TEST_CASE("a clock advances, and a variable may start as another's address") {
  CHECK(word("mov.u64 %d0, %clock64; mov.u64 %d1, %clock64; set.lt.u32.u64 %r0, %d0, %d1;") == ~0U);
  CHECK(each_thread("ld.global.u64 %d0, [p]; ld.u32 %r0, [%d0];", 1,
                    ".global .u32 x[2] = {4, 5}; .global .u64 p = generic(x)+4;")[0] == 5);
}

}  // namespace
}  // namespace ptxemu::test
