// Expected values are worked out from the semantics in the PTX manual.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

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

TEST_CASE("logic covers the whole width of its type, and no more") {
  check_all({
      {"and.b32 %r0, 0x80000001, -2;", 0x80000000},
      {"or.b32 %r0, 0x80000001, 0x7fffffff;", 0xffffffff},
      {"xor.b32 %r0, 0x80000001, -1;", 0x7ffffffe},
      {"not.b32 %r0, 0x80000000;", 0x7fffffff},
      {"not.b16 %h0, 0; cvt.u32.u16 %r0, %h0;", 0xffff},
      {"cnot.b32 %r0, 0x80000000;", 0},
      {"add.u16 %h1, 0xffff, 1; cnot.b16 %h0, %h1; cvt.u32.u16 %r0, %h0;", 1},
      {"lop3.b32 %r0, -1, 5, 7, 0;", 0},
      {"lop3.b32 %r0, 0, 5, 7, 0xff;", 0xffffffff},
      {"lop3.b32 %r0, 0x80000000, 0x10000, 1, 0x01;", 0x7ffefffe},              // nor
      {"lop3.b32 %r0, 0xffff0000, 0x12345678, 0x9abcdef0, 0xca;", 0x1234def0},  // a ? b : c
  });
  check_all({{"and.b64 %d0, 0x8000000100000001, -2;", 0x8000000100000000},
             {"or.b64 %d0, 0x8000000000000001, 0x80000001;", 0x8000000080000001},
             {"xor.b64 %d0, -1, 0xffffffff;", 0xffffffff00000000},
             {"not.b64 %d0, 0x80000000;", 0xffffffff7fffffff},
             {"cnot.b64 %d0, 0x100000000;", 0}},
            true);
}

TEST_CASE("the truth tables of predicates") {
  // Thread t has the bits of t as its operands.
  const auto table = [](const std::string& ptx) {
    return each_thread("and.b32 %r1, %id, 1; setp.ne.u32 %p1, %r1, 0; setp.ge.u32 %p2, %id, 2;" +
                           ptx + "; selp.u32 %r0, 1, 0, %p0;",
                       4);
  };
  CHECK(table("and.pred %p0, %p1, %p2") == std::vector<u32>{0, 0, 0, 1});
  CHECK(table("or.pred %p0, %p1, %p2") == std::vector<u32>{0, 1, 1, 1});
  CHECK(table("xor.pred %p0, %p1, %p2") == std::vector<u32>{0, 1, 1, 0});
  CHECK(table("not.pred %p0, %p1") == std::vector<u32>{1, 0, 1, 0});
}

TEST_CASE("shifts by nothing, by the width and by more") {
  check_all({
      {"shl.b32 %r0, 3, 31;", 0x80000000},
      {"shl.b32 %r0, 1, 256;", 0},
      {"shl.b32 %r0, 1, -1;", 0},
      {"shr.b32 %r0, 0x80000000, 31;", 1},
      {"shr.u32 %r0, 0x80000000, 32;", 0},
      {"shr.s32 %r0, 0x7fffffff, 32;", 0},
      {"shr.s32 %r0, 0x80000000, 0x80000000;", 0xffffffff},
      {"shl.b16 %h0, 1, 16; cvt.u32.u16 %r0, %h0;", 0},
      {"shl.b16 %h0, 1, 0x10000; cvt.u32.u16 %r0, %h0;", 0},  // the count always has 32 bits
      {"shr.u16 %h0, -1, 15; cvt.u32.u16 %r0, %h0;", 1},
      {"shr.u16 %h0, -1, 16; cvt.u32.u16 %r0, %h0;", 0},
      {"shr.s16 %h0, 0x8000, 16; cvt.u32.u16 %r0, %h0;", 0xffff},
      {"shf.l.wrap.b32 %r0, 5, 9, 32;", 9},
      {"shf.r.wrap.b32 %r0, 5, 9, 32;", 5},
      {"shf.r.wrap.b32 %r0, 0x80000000, 0x80000001, -1;", 3},
      {"shf.l.clamp.b32 %r0, 5, 9, 0;", 9},
      {"shf.l.clamp.b32 %r0, 5, 9, 32;", 5},
      {"shf.l.clamp.b32 %r0, 5, 9, -1;", 5},
      {"shf.r.clamp.b32 %r0, 5, 9, 0;", 5},
      {"shf.r.clamp.b32 %r0, 0x80000000, 9, 31;", 19},
  });
  check_all({{"shl.b64 %d0, 0x80000001, 32;", 0x8000000100000000},
             {"shl.b64 %d0, 1, 64;", 0},
             {"shr.u64 %d0, -1, 63;", 1},
             {"shr.b64 %d0, -1, 64;", 0},
             {"shr.s64 %d0, 0x8000000000000000, 64;", 0xffffffffffffffff},
             {"shr.s64 %d0, 0x80000000, 31;", 1}},
            true);
}

TEST_CASE("fields that are empty, whole, or run off the end") {
  check_all({
      {"bfe.u32 %r0, 0x89abcdef, 0, 32;", 0x89abcdef},
      {"bfe.u32 %r0, 0x89abcdef, 28, 255;", 8},
      {"bfe.u32 %r0, -1, 32, 8;", 0},
      {"bfe.s32 %r0, 0x80000000, 200, 1;", 0xffffffff},
      {"bfe.s32 %r0, 0x7fffffff, 32, 8;", 0},
      {"bfe.s32 %r0, 0x80000000, 4, 255;", 0xf8000000},
      {"bfe.s32 %r0, 0x10, 4, 1;", 0xffffffff},
      {"bfi.b32 %r0, -1, 5, 4, 0;", 5},
      {"bfi.b32 %r0, -1, 5, 32, 8;", 5},
      {"bfi.b32 %r0, 0x12345678, -1, 0, 32;", 0x12345678},
      {"bfi.b32 %r0, 0, -1, 4, 255;", 0xf},
      // Only the low byte of a position or a length counts.
      {"mov.u32 %r1, 0x104; bfe.u32 %r0, 0xabcd, %r1, %r1;", 0xc},
      {"mov.u32 %r1, 0x104; bfi.b32 %r0, -1, 0, %r1, %r1;", 0xf0},
      {"prmt.b32 %r0, 0x33221100, 0x77665544, 0xffff0123;", 0x00112233},
      {"prmt.b32 %r0, 0x7f, 0x80ff0000, 0xf8ec;", 0xff00ff00},  // signs only
  });
  check_all({{"bfe.u64 %d0, 0x0123456789abcdef, 28, 8;", 0x78},
             {"bfe.u64 %d0, -1, 0, 64;", 0xffffffffffffffff},
             {"bfe.u64 %d0, -1, 64, 1;", 0},
             {"bfe.s64 %d0, 0x80000000, 0, 32;", 0xffffffff80000000},
             {"bfe.s64 %d0, 0x8000000000000000, 60, 100;", 0xfffffffffffffff8},
             {"bfi.b64 %d0, 0x1a5, 0, 28, 8;", 0xa50000000},
             {"bfi.b64 %d0, 1, -1, 0, 64;", 1},
             {"bfi.b64 %d0, -1, 5, 64, 8;", 5}},
            true);
}

TEST_CASE("counting and finding bits") {
  check_all({
      {"popc.b32 %r0, 0;", 0},
      {"popc.b32 %r0, -1;", 32},
      {"clz.b32 %r0, 0x80000000;", 0},
      {"clz.b64 %r0, 0;", 64},
      {"clz.b64 %r0, 0x80000000;", 32},
      {"brev.b32 %r0, 0x80000000;", 1},
      {"bfind.u32 %r0, -1;", 31},
      {"bfind.s32 %r0, -1;", 0xffffffff},
      {"bfind.s32 %r0, 0x80000000;", 30},
      {"bfind.u64 %r0, 0x8000000000000000;", 63},
      {"bfind.s64 %r0, 0x80000000;", 31},
      {"bfind.shiftamt.u32 %r0, 1;", 31},
      {"bfind.shiftamt.u32 %r0, 0;", 0xffffffff},
      {"bfind.shiftamt.s64 %r0, -2;", 63},
      {"bfind.shiftamt.s64 %r0, -1;", 0xffffffff},
  });
  check_all({{"brev.b64 %d0, 0x100000001;", 0x8000000080000000}}, true);
}

}  // namespace
}  // namespace ptxemu::test
