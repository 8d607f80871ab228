// Expected values are worked out from the semantics in the PTX manual.

#include <fmt/ranges.h>

#include <string_view>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

bool holds(const std::string& test) {
  return word(test + "; selp.u32 %r0, 1, 0, %p0;") == 1;
}

TEST_CASE("comparisons") {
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

/// Checks that, of the `names`, just those in `true_ones` hold.
void check_operators(std::initializer_list<const char*> names, const char* type, const char* a,
                     const char* b, std::string_view true_ones) {
  const char* width = "b32";
  if (mentions(type, "16")) width = "b16";
  if (mentions(type, "64")) width = "b64";
  std::vector<std::string> found;
  for (const char* name : names) {
    if (holds(fmt::format(".reg .{0} a, b; mov.{0} a, {1}; mov.{0} b, {2}; setp.{3}.{4} %p0, a, b",
                          width, a, b, name, type))) {
      found.emplace_back(name);
    }
  }
  INFO(fmt::format("{} {}, {}", type, a, b));
  CHECK(fmt::format("{}", fmt::join(found, " ")) == true_ones);
}

TEST_CASE("every integer operator, across the sign bit") {
  const auto bitwise = {"eq", "ne"};
  const auto with_sign = {"eq", "ne", "lt", "le", "gt", "ge"};
  const auto without = {"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"};
  check_operators(with_sign, "s16", "0x8000", "0x7fff", "ne lt le");
  check_operators(with_sign, "s32", "0x7fffffff", "0x80000000", "ne gt ge");
  check_operators(with_sign, "s32", "0x80000000", "0x80000000", "eq le ge");
  check_operators(with_sign, "s64", "0x8000000000000000", "1", "ne lt le");
  check_operators(with_sign, "s64", "0x80000000", "1", "ne gt ge");
  check_operators(without, "u16", "-1", "0xffff", "eq le ge ls hs");
  check_operators(without, "u32", "0x7fffffff", "0x80000000", "ne lt le lo ls");
  check_operators(without, "u64", "0x8000000000000000", "0xffffffff", "ne gt ge hi hs");
  check_operators(bitwise, "b16", "-1", "0xffff", "eq");
  check_operators(bitwise, "b32", "0x80000000", "0", "ne");
  check_operators(bitwise, "b64", "0x100000000", "0", "ne");
}

TEST_CASE("every floating-point operator, on zeros, subnormals, infinities and NaN") {
  const auto names = {"eq",  "ne",  "lt",  "le",  "gt",  "ge",  "equ",
                      "neu", "ltu", "leu", "gtu", "geu", "num", "nan"};
  constexpr std::string_view kLess = "ne lt le neu ltu leu num";
  constexpr std::string_view kEqual = "eq le ge equ leu geu num";
  constexpr std::string_view kGreater = "ne gt ge neu gtu geu num";
  constexpr std::string_view kUnordered = "equ neu ltu leu gtu geu nan";
  check_operators(names, "f32", "0x80000001", "0", kLess);
  check_operators(names, "ftz.f32", "0x807fffff", "1", kEqual);
  check_operators(names, "ftz.f32", "0x00800000", "0x007fffff", kGreater);
  check_operators(names, "f32", "0xff800000", "0xff800000", kEqual);
  check_operators(names, "f32", "0x7f800000", "0x7f7fffff", kGreater);
  check_operators(names, "f32", "0x7f800001", "0x7f800001", kUnordered);
  check_operators(names, "f64", "0", "1", kLess);
  check_operators(names, "f64", "0x8000000000000000", "0", kEqual);
  check_operators(names, "f64", "0", "0xfff0000000000001", kUnordered);
  check_operators(names, "f16", "0xfc00", "0xfbff", kLess);
  check_operators(names, "f16", "1", "0x8000", kGreater);
  check_operators(names, "ftz.f16", "0x03ff", "0x8001", kEqual);
  check_operators(names, "f16", "0x7c01", "0x7c00", kUnordered);
  check_operators(names, "bf16", "0x8000", "0", kEqual);
  check_operators(names, "bf16", "0x8001", "0", kLess);
  check_operators(names, "bf16", "0x7c01", "0x7c00", kGreater);
  check_operators(names, "bf16", "0x7f80", "0xff81", kUnordered);
}

TEST_CASE("the two results of setp, and its Boolean operators") {
  // The first result is the tens. %p2 is true, and %r1 holds NaN above an f16 subnormal.
  const auto both = [](const std::string& ptx) {
    return word("mov.pred %p2, 1; mov.b32 %r1, 0x7fff0001; mov.b32 %r2, 0;" + ptx +
                "; selp.u32 %r3, 10, 0, %p0; selp.u32 %r4, 1, 0, %p1; add.u32 %r0, %r3, %r4;");
  };
  CHECK(both("setp.lt.f32 %p0|%p1, 0f7fc00000, 1.0") == 1);
  CHECK(both("setp.ltu.f32 %p0|%p1, 0f7fc00000, 1.0") == 10);
  CHECK(both("setp.lt.and.s32 %p0|%p1, -1, 0, %p2") == 10);
  CHECK(both("setp.lt.and.s32 %p0|%p1, -1, 0, !%p2") == 0);
  CHECK(both("setp.lt.or.s32 %p0|%p1, -1, 0, %p2") == 11);
  CHECK(both("setp.lt.or.u32 %p0|%p1, -1, 0, !%p2") == 1);
  CHECK(both("setp.lt.xor.s32 %p0|%p1, -1, 0, %p2") == 1);
  CHECK(both("setp.lt.xor.s32 %p0|%p1, -1, 0, !%p2") == 10);
  CHECK(both("mov.pred %p0, 1; setp.eq.and.s32 %p0|%p1, 1, 2, %p0") == 1);
  CHECK(both("setp.gt.f16x2 %p0|%p1, %r1, %r2") == 10);
  CHECK(both("setp.gtu.ftz.f16x2 %p0|%p1, %r1, %r2") == 1);
  CHECK(both("setp.neu.bf16x2 %p0|%p1, %r1, %r2") == 11);
  CHECK(both("setp.nan.xor.bf16x2 %p0|%p1, %r1, %r2, %p2") == 10);
}

TEST_CASE("set writes the truth of its result's type, and selp copies bits") {
  check_all({
      {"set.lt.s32.s64 %r0, 0x8000000000000000, 0;", 0xffffffff},
      {"set.ne.f32.f64 %r0, 0d7ff8000000000000, 1.0;", 0},
      {"set.eq.ftz.f32.f32 %r0, 0f80000001, 0f00000001;", 0x3f800000},
      {"mov.pred %p0, 0; set.eq.or.u32.b32 %r0, 0, 1, !%p0;", 0xffffffff},
      {"set.nan.f16.f32 %h0, 0f7fc00000, 1.0; cvt.u32.u16 %r0, %h0;", 0x3c00},
      {"set.lt.bf16.s32 %h0, 0x80000000, 0; cvt.u32.u16 %r0, %h0;", 0x3f80},
      {"mov.b16 %h1, 0x7c00; set.eq.u16.f16 %h0, %h1, %h1; cvt.u32.u16 %r0, %h0;", 0xffff},
      {"mov.b16 %h1, 0x7fff; set.neu.s32.bf16 %r0, %h1, %h1;", 0xffffffff},
      {"mov.b32 %r1, 0x7c007c01; set.eq.f16x2.f16x2 %r0, %r1, %r1;", 0x3c000000},
      {"mov.b32 %r1, 0x7f817f80; set.eq.bf16x2.bf16x2 %r0, %r1, %r1;", 0x00003f80},
      {"mov.b32 %r1, 0x7fff8000; set.nan.s32.f16x2 %r0, %r1, %r1;", 0xffff0000},
      {"mov.pred %p0, 1; selp.f32 %r0, 0fff800001, 1.0, %p0;", 0xff800001},
      {"mov.pred %p0, 0; selp.f32 %r0, 1.0, 0f80000001, %p0;", 0x80000001},
      {"mov.pred %p0, 1; selp.s16 %h0, -1, 0, %p0; cvt.u32.u16 %r0, %h0;", 0xffff},
  });
  check_all({{"mov.pred %p0, 0; selp.f64 %d0, 1.0, 0d8000000000000001, %p0;", 0x8000000000000001},
             {"mov.pred %p0, 1; selp.s64 %d0, -2, 0, %p0;", 0xfffffffffffffffe}},
            true);
}

TEST_CASE("testp at the border of each class") {
  const auto classes = [](const char* type, const char* value) {
    std::vector<std::string> found;
    for (const char* name : {"finite", "infinite", "number", "notanumber", "normal", "subnormal"}) {
      if (holds(fmt::format("testp.{}.{} %p0, {}", name, type, value))) found.emplace_back(name);
    }
    return fmt::format("{}", fmt::join(found, " "));
  };
  CHECK(classes("f32", "0f80000000") == "finite number normal");  // the manual's special case
  CHECK(classes("f32", "0f007fffff") == "finite number subnormal");
  CHECK(classes("f32", "0f00800000") == "finite number normal");
  CHECK(classes("f32", "0f7f7fffff") == "finite number normal");
  CHECK(classes("f32", "0fff800000") == "infinite number");
  CHECK(classes("f32", "0f7f800001") == "notanumber");
  CHECK(classes("f64", "0d0000000000000000") == "finite number normal");
  CHECK(classes("f64", "0d8000000000000001") == "finite number subnormal");
  CHECK(classes("f64", "0d0010000000000000") == "finite number normal");
  CHECK(classes("f64", "0d7ff0000000000000") == "infinite number");
  CHECK(classes("f64", "0dfff0000000000001") == "notanumber");
}

}  // namespace
}  // namespace ptxemu::test
