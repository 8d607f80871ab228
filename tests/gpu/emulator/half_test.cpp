// Expected values are worked out from IEEE 754 and the PTX manual.

#include <algorithm>
#include <cmath>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("16-bit arithmetic") {
  check_all({
      {"mov.b32 %r1, 0x3c004000; add.f16x2 %r0, %r1, %r1;", 0x40004400},
      {"mov.b16 %h0, 0x3f80; neg.bf16 %h1, %h0; cvt.u32.u16 %r0, %h1;", 0xbf80},
      {"mov.b32 %r1, 0x00010400; mov.b32 %r2, 0x3c003c00; mul.ftz.f16x2 %r0, %r1, %r2;",
       0x00000400},
      // 1.0625^2 is a tie in bf16, which a tiny addend must break upward.
      {"mov.b32 %r1, 0x3f88; mov.b32 %r2, 0x0080; fma.rn.bf16x2 %r0, %r1, %r1, %r2;", 0x3f91},
  });
}

/// In an expected half, this stands for any NaN.
constexpr u32 kAnyNaN = 0x7fff;

struct PairCase {
  const char* opcode;  // without the type
  std::vector<u32> operands;
  u32 result;
};

/// Runs each case on pairs, and on each half alone.
void check_pairs(const std::string& type, std::initializer_list<PairCase> cases) {
  const u32 infinity = type == "f16" ? 0x7c00 : 0x7f80;
  const auto shown = [&](u32 pair) {
    const auto one = [&](u32 half) { return (half & 0x7fff) > infinity ? kAnyNaN : half; };
    return fmt::format("{:04x}{:04x}", one(pair >> 16), one(pair & 0xffff));
  };
  for (const PairCase& c : cases) {
    std::string setup = ".reg .b16 lo<4>, hi<4>;";
    std::string pair = fmt::format("{}.{}x2 %r0", c.opcode, type);
    std::string low = fmt::format("{}.{} lo0", c.opcode, type);
    std::string high = fmt::format("{}.{} hi0", c.opcode, type);
    for (std::size_t i = 1; i <= c.operands.size(); ++i) {
      setup += fmt::format("mov.b32 %r{0}, {1:#x}; mov.b32 {{lo{0}, hi{0}}}, %r{0};", i,
                           c.operands[i - 1]);
      pair += fmt::format(", %r{}", i);
      low += fmt::format(", lo{}", i);
      high += fmt::format(", hi{}", i);
    }
    INFO(setup, pair);
    CHECK(shown(word(fmt::format("{}{};", setup, pair))) == shown(c.result));
    CHECK(shown(word(fmt::format("{}{}; {}; mov.b32 %r0, {{lo0, hi0}};", setup, low, high))) ==
          shown(c.result));
  }
}

// 3c00 is 1, 0400 the least normal number, 7bff the largest, and 7c00 infinity.
TEST_CASE("fp16: ties, overflow, subnormals, zeros and NaN") {
  check_pairs(
      "f16",
      {
          {"add.rn", {0x3c003c01, 0x10001000}, 0x3c003c02},  // ties with 2^-11
          {"add", {0x7bff7bff, 0x4c004bff}, 0x7c007bff},     // 16 is half an ulp
          {"add", {0x80008000, 0x80000000}, 0x80000000},
          {"add", {0x03ff7c00, 0x0001fc00}, 0x04007fff},
          {"sub", {0x80003c00, 0x00003c00}, 0x80000000},
          {"sub.rn", {0x0400fbff, 0x04017bff}, 0x8001fc00},
          {"mul.rn", {0x80010003, 0x38003800}, 0x80000002},
          {"mul", {0x5c007c00, 0x5c000000}, 0x7c007fff},
          {"fma.rn", {0x7bff3c01, 0x40003c01, 0xfbffbc02}, 0x7bff0010},  // the product is exact
          // 33 * 63 is a tie between 2078 and 2080, and the least addend decides it.
          {"fma.rn", {0x50205020, 0x53e053e0, 0x80010001}, 0x680f6810},
          {"neg", {0x00008001}, 0x80000001},
          {"neg", {0x7c007c01}, 0xfc007fff},
          {"abs", {0x80008001}, 0x00000001},
          {"abs", {0xfc00fc01}, 0x7c007fff},
          {"min", {0x00008000, 0x80000000}, 0x80008000},
          {"max", {0x00008000, 0x80000000}, 0x00000000},
          {"min", {0x7e007c00, 0x7c00fe00}, 0x7c007c00},
          {"max", {0x7e007e00, 0xfc007e00}, 0xfc007fff},
          {"min.NaN", {0x7c018001, 0xfc000000}, 0x7fff8001},
          {"max.NaN", {0x7c000001, 0xfe000000}, 0x7fff0001},
          {"ex2.approx", {0xfc007c00}, 0x00007c00},
          {"ex2.approx", {0x80007e00}, 0x3c007fff},
          {"tanh.approx", {0xfc007c00}, 0xbc003c00},
          {"tanh.approx", {0x80007e00}, 0x80007fff},
      });
}

TEST_CASE("fp16: .ftz, .sat and .relu") {
  check_pairs("f16", {
                         {"add.ftz", {0x03ff0400, 0x00010001}, 0x00000400},
                         {"sub.ftz", {0x04000401, 0x04010400}, 0x80000000},
                         {"mul.ftz", {0x84000001, 0x38007c00}, 0x80007fff},
                         {"fma.rn.ftz", {0x04000400, 0x38003c00, 0x04000001}, 0x06000400},
                         {"neg.ftz", {0x03ff8400}, 0x80000400},
                         {"abs.ftz", {0x83ff8400}, 0x00000400},
                         {"min.ftz", {0x80010001, 0x00000400}, 0x80000000},
                         {"max.ftz.NaN", {0x00010001, 0x80007e00}, 0x00007fff},
                         {"add.sat", {0x7c007bff, 0xfc007bff}, 0x00003c00},
                         {"sub.sat", {0x00003c00, 0x3c001000}, 0x00003bff},
                         {"mul.sat", {0x00013c01, 0x3c003c00}, 0x00013c00},
                         {"fma.rn.ftz.sat", {0x04007e00, 0x38003c00, 0x00003c00}, 0x00000000},
                         {"fma.rn.relu", {0xfc007c00, 0x3c003c00, 0x00000000}, 0x00007c00},
                         {"fma.rn.relu", {0x8001fe00, 0x3c003c00, 0x00000000}, 0x00007fff},
                         {"fma.rn.ftz.relu", {0x04000400, 0x38003c00, 0x00000000}, 0x00000400},
                     });
}

// 3f80 is 1, 0080 the least normal number, 7f7f the largest, and 7f80 infinity.
TEST_CASE("bf16: ties, overflow, subnormals, zeros and NaN") {
  check_pairs(
      "bf16",
      {
          {"add.rn", {0x3f803f81, 0x3b803b80}, 0x3f803f82},  // ties with 2^-8
          {"add", {0x7f7f7f7f, 0x7b007aff}, 0x7f807f7f},     // 2^119 is half an ulp
          {"add", {0x007f8000, 0x00018000}, 0x00808000},
          {"sub", {0x00807f80, 0x00817f80}, 0x80017fff},
          {"mul", {0x80010003, 0x3f003f00}, 0x80000002},
          {"mul.rn", {0xff7f0001, 0x7f7f7f00}, 0xff803c80},
          {"fma.rn", {0x7f7f3f81, 0x40003f81, 0xff7fbf82}, 0x7f7f3880},  // the product is exact
          // 7 * 37 is a tie between 258 and 260, and the least addend decides it.
          {"fma.rn", {0x40e040e0, 0x42144214, 0x80010001}, 0x43814382},
          {"fma.rn.relu", {0x8001ffc0, 0x3f803f80, 0x00000000}, 0x00007fff},
          {"neg", {0x00008001}, 0x80000001},
          {"abs", {0x8000ff80}, 0x00007f80},
          {"min", {0x00007fc0, 0x80007f80}, 0x80007f80},
          {"max", {0x8000ff80, 0x00007f81}, 0x0000ff80},
          {"min.NaN", {0xff808001, 0x7f810000}, 0x7fff8001},
          {"max.NaN", {0x7fc07e00, 0x7f800000}, 0x7fff7e00},
          {"ex2.approx.ftz", {0xff807f80}, 0x00007f80},
          {"ex2.approx.ftz", {0x807fc2fe}, 0x3f800000},  // 2^-127 is subnormal
          {"tanh.approx", {0xff807f80}, 0xbf803f80},
          {"tanh.approx", {0x80007fc0}, 0x80007fff},
      });
}

/// The largest error(x, result) of an instruction over the 16-bit floats from `low` to `high`.
template <class Error>
double worst(const char* opcode, const char* type, u32 low, u32 high, const Error& error) {
  Kernel kernel(
      fmt::format("ld.b16 %h0, [%own]; {0}.{1} %h1, %h0; cvt.f32.{1} %f0, %h0;"
                  "cvt.f32.{1} %f1, %h1; st.f32 [%own], %f0; st.f32 [%own+131072], %f1;",
                  opcode, type));
  constexpr u32 kCount = 0x8000;
  kernel.launch.grid = {kCount / kLanes};
  const std::vector<u32> words =
      kernel.run(expected(2 * kCount, [&](u32 t) { return std::min(low + t, high); }));
  double largest = 0;
  for (u32 t = 0; t < kCount; ++t) {
    const double e =
        std::abs(error(std::bit_cast<float>(words[t]), std::bit_cast<float>(words[kCount + t])));
    largest = std::isnan(e) ? HUGE_VAL : std::max(largest, e);
  }
  return largest;
}

TEST_CASE("16-bit approximations are inside the manual's error wherever the result is normal") {
  const auto of_ex2 = [](double x, double y) { return y / std::exp2(x) - 1; };
  const auto of_tanh = [](double x, double y) { return y - std::tanh(x); };
  CHECK(worst("ex2.approx", "f16", 0, 0x4bff, of_ex2) <= std::exp2(-9.9));
  CHECK(worst("ex2.approx", "f16", 0x8000, 0xcb00, of_ex2) <= std::exp2(-9.9));
  CHECK(worst("ex2.approx.ftz", "bf16", 0, 0x42ff, of_ex2) <= 0x1p-7);
  CHECK(worst("ex2.approx.ftz", "bf16", 0x8000, 0xc2fc, of_ex2) <= 0x1p-7);
  CHECK(worst("tanh.approx", "f16", 0, 0x7c00, of_tanh) <= std::exp2(-10.987));
  CHECK(worst("tanh.approx", "bf16", 0, 0x7f80, of_tanh) <= 0x1p-8);
}

}  // namespace
}  // namespace ptxemu::test
