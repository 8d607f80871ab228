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

TEST_CASE("32-bit arithmetic at the ends of the range") {
  check_all({
      {"add.u32 %r0, 0xffffffff, 1;", 0},
      {"sub.u32 %r0, 0, 1;", 0xffffffff},
      {"sub.s32 %r0, 0x80000000, 1;", 0x7fffffff},
      {"add.sat.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"add.sat.s32 %r0, 0x80000000, 0x7fffffff;", 0xffffffff},
      {"sub.sat.s32 %r0, 0, 0x80000000;", 0x7fffffff},
      {"sub.sat.s32 %r0, 0x80000000, 0x80000000;", 0},
      {"mul.lo.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"mul.lo.u32 %r0, 0x10001, 0x10001;", 0x20001},
      {"mul.hi.s32 %r0, 0x80000000, 0x80000000;", 0x40000000},
      {"mul.hi.u32 %r0, -1, -1;", 0xfffffffe},
      {"mad.lo.s32 %r0, 0x7fffffff, 2, 3;", 1},
      {"mad.hi.u32 %r0, -1, -1, 3;", 1},
      {"mad.hi.s32 %r0, -1, 1, 1;", 0},
      {"mad.hi.u32 %r0, -1, 1, -1;", 0xffffffff},  // the low half carries nothing in
      {"div.s32 %r0, 0x80000000, 0x80000000;", 1},
      {"div.u32 %r0, -1, -1;", 1},
      {"rem.u32 %r0, -2, -1;", 0xfffffffe},
      {"rem.s32 %r0, 0x80000000, -1;", 0},
      {"abs.s32 %r0, 0x80000001;", 0x7fffffff},
      {"max.s32 %r0, 0x80000000, 0x7fffffff;", 0x7fffffff},
      {"max.u32 %r0, 0x80000000, 0x7fffffff;", 0x80000000},
  });
}

TEST_CASE("16-bit arithmetic has its own sign bit, and wraps there") {
  const auto result = [](const std::string& ptx) { return word(ptx + "; cvt.u32.u16 %r0, %h0;"); };
  CHECK(result("add.s16 %h0, 0x7fff, 1") == 0x8000);
  CHECK(result("sub.u16 %h0, 0, 1") == 0xffff);
  CHECK(result("mul.lo.u16 %h0, 0xffff, 0xffff") == 1);
  CHECK(result("mul.hi.u16 %h0, 0xffff, 0xffff") == 0xfffe);
  CHECK(result("mul.hi.s16 %h0, 0x8000, 0x7fff") == 0xc000);
  CHECK(result("mad.lo.s16 %h0, 0x4000, 4, -1") == 0xffff);
  CHECK(result("mad.hi.s16 %h0, 0x8000, 0x8000, 0x4000") == 0x8000);
  CHECK(result("div.s16 %h0, 0x8000, 2") == 0xc000);
  CHECK(result("div.u16 %h0, 0x8000, 0xffff") == 0);
  CHECK(result("rem.u16 %h0, 0xffff, 0x8000") == 0x7fff);
  CHECK(result("neg.s16 %h0, 0x8000") == 0x8000);
  CHECK(result("abs.s16 %h0, 0x8001") == 0x7fff);
  CHECK(result("min.s16 %h0, 0x8000, 1") == 0x8000);
  CHECK(result("max.u16 %h0, 0x8000, 1") == 0x8000);
  CHECK(result("add.u16 %h1, 0xffff, 1; max.u16 %h0, %h1, 5") == 5);
  check_all({{"mad.wide.s16 %r0, 0x8000, 0x8000, 0x40000000;", 0x80000000},
             {"mad.wide.u16 %r0, 0xffff, 0xffff, 0x20000;", 1}});
}

TEST_CASE("64-bit arithmetic carries between its words") {
  check_all(
      {
          {"add.s64 %d0, 0x7fffffffffffffff, 1;", 0x8000000000000000},
          {"add.u64 %d0, -1, 1;", 0},
          {"sub.u64 %d0, 0x100000000, 1;", 0xffffffff},
          {"mul.lo.u64 %d0, 0x100000001, 0x100000001;", 0x200000001},
          {"mul.hi.u64 %d0, -1, -1;", 0xfffffffffffffffe},
          {"mul.hi.s64 %d0, -1, 16;", 0xffffffffffffffff},
          {"mul.hi.s64 %d0, 0x8000000000000000, 0x8000000000000000;", 0x4000000000000000},
          {"mul.wide.s32 %d0, 0x80000000, 0x80000000;", 0x4000000000000000},
          {"mul.wide.u32 %d0, 0x80000000, 2;", 0x100000000},
          {"mad.lo.s64 %d0, 0x4000000000000000, 2, -1;", 0x7fffffffffffffff},
          {"mad.hi.u64 %d0, -1, -1, 2;", 0},
          {"mad.wide.s32 %d0, -1, 1, 0x100000000;", 0xffffffff},
          {"div.u64 %d0, -1, 0x100000001;", 0xffffffff},
          {"div.s64 %d0, 0x7fffffffffffffff, -1;", 0x8000000000000001},
          {"rem.u64 %d0, -1, 0x200000000;", 0x1ffffffff},
          {"rem.s64 %d0, 0x8000000000000000, -1;", 0},
          {"neg.s64 %d0, 0x100000000;", 0xffffffff00000000},
          {"abs.s64 %d0, 0x80000000;", 0x80000000},
          {"abs.s64 %d0, 0x8000000000000001;", 0x7fffffffffffffff},
          {"min.u64 %d0, 0x8000000000000000, 1;", 1},
          {"max.s64 %d0, 0x8000000000000000, -1;", 0xffffffffffffffff},
      },
      true);
}

TEST_CASE("a division with no defined result does not trap") {
  for (const std::string opcode : {"div", "rem"}) {
    CAPTURE(opcode);
    for (const char* rest : {".u16 %h0, 1, 0;", ".s32 %r0, 1, 0;", ".u64 %d0, 1, 0;",
                             ".s64 %d0, 0x8000000000000000, -1;"}) {
      CHECK_NOTHROW(word(opcode + rest));
    }
  }
}

}  // namespace
}  // namespace ptxemu::test
