// FP8 conversions, and mma on 8-bit operands. Expected values are worked out from the PTX manual.

#include <cmath>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("cvt to FP8 rounds to even, saturates, and keeps NaN") {
  check_all({
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 1.0, -2.0;", 0x38c0},
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 1.0625, 1.1875;", 0x383a},      // ties
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 0f3f880001, 1.9375;", 0x3940},  // past a tie; a carry
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 448.0, -480.0;", 0x7efe},
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 0fff800000, 0fffc00000;", 0xfe7f},
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 0f3a800000, 0f3a800001;", 0x0001},  // 2^-10
      {"cvt.rn.satfinite.e4m3x2.f32 %r0, 0f3c700000, 0f80000001;", 0x0880},  // 7.5 * 2^-9
      {"cvt.rn.satfinite.relu.e4m3x2.f32 %r0, -1.0, 0fffc00000;", 0x007f},
      {"cvt.rn.satfinite.e5m2x2.f32 %r0, 1.125, -1.375;", 0x3cbe},
      {"cvt.rn.satfinite.e5m2x2.f32 %r0, 61440.0, 0fff800000;", 0x7bfb},
      {"cvt.rn.satfinite.e5m2x2.f32 %r0, 0f37000000, 0f37c00000;", 0x0002},  // 2^-17, 3 * 2^-17
      {"cvt.rn.satfinite.e5m2x2.f32 %r0, 0f7fc00000, 0f80000000;", 0x7f80},
      {"mov.b32 %r1, 0x3c00fc00; cvt.rn.satfinite.e4m3x2.f16x2 %r0, %r1;", 0x38fe},
      {"mov.b32 %r1, 0xbc003c81; cvt.rn.satfinite.relu.e5m2x2.f16x2 %r0, %r1;", 0x003d},
  });
}

TEST_CASE("cvt from FP8 is exact") {
  check_all({
      {"mov.b16 %h0, 0x7e81; cvt.rn.f16x2.e4m3x2 %r0, %h0;", 0x5f009800},  // 448, -2^-9
      {"mov.b16 %h0, 0x78ff; cvt.rn.f16x2.e4m3x2 %r0, %h0;", 0x5c007fff},  // 256 is no infinity
      {"mov.b16 %h0, 0xb838; cvt.rn.relu.f16x2.e4m3x2 %r0, %h0;", 0x00003c00},
      {"mov.b16 %h0, 0xfc01; cvt.rn.f16x2.e5m2x2 %r0, %h0;", 0xfc000100},
      {"mov.b16 %h0, 0xfcfd; cvt.rn.relu.f16x2.e5m2x2 %r0, %h0;", 0x00007fff},
  });
}

TEST_CASE("forms of 8-bit instructions that PTX lacks are not modelled") {
  const char* mixed_product =
      "mma.sync.aligned.m16n8k16.row.col.s32.s8.e4m3.s32 {%r0, %r1, %r2, %r3}, {%r4, %r5}, {%r6},"
      "{%r0, %r1, %r2, %r3};";
  for (const char* ptx :
       {"cvt.rn.e4m3x2.f32 %h0, %f0, %f1;", "cvt.rz.satfinite.e4m3x2.f32 %h0, %f0, %f1;",
        "cvt.rn.f32.e4m3x2 %f0, %h0;", "cvt.rn.satfinite.e5m2x2.e4m3x2 %h0, %h1;", mixed_product}) {
    CHECK_MESSAGE(!error_of<Unmodelled>(ptx).empty(), ptx);
  }
}

/// Element (0, 0) of a product of 32 terms, in which every register of A is `a`, and of B is `b`.
u32 uniform_product(std::string_view types, u32 a, u32 b, u32 c) {
  const bool half = types.starts_with("f16");
  return each_thread(fmt::format("mov.b32 %r1, {}; mov.b32 %r2, {}; mov.b32 %r3, {};"
                                 "mma.sync.aligned.m16n8k32.row.col.{} {{%r0, {}}},"
                                 "{{%r1, %r1, %r1, %r1}}, {{%r2, %r2}}, {{%r3, {}}};",
                                 a, b, c, types, half ? "%r4" : "%r4, %r5, %r6",
                                 half ? "%r3" : "%r3, %r3, %r3"))
      .front();
}

TEST_CASE("an integer mma reads each operand by its own type, and wraps or saturates") {
  CHECK(uniform_product("s32.s8.s8.s32", 0x80808080, 0x80808080, 1) == 32 * 128 * 128 + 1);
  CHECK(uniform_product("s32.u8.u8.s32", ~0U, ~0U, 0) == 32 * 255 * 255);
  CHECK(uniform_product("s32.u8.s8.s32", 0xff, 0xfe, 0) == u32(8 * 255 * -2));
  CHECK(uniform_product("s32.s8.u8.s32", 0xff, 0xfe, 0) == u32(8 * -1 * 254));
  CHECK(uniform_product("s32.s8.s8.s32", 1, 1, 0x7fffffff) == 0x80000007);
  CHECK(uniform_product("satfinite.s32.s8.s8.s32", 1, 1, 0x7fffffff) == 0x7fffffff);
  CHECK(uniform_product("satfinite.s32.s8.s8.s32", 1, 0xff, 0x80000001) == 0x80000000);
}

TEST_CASE("an FP8 mma reads each operand by its own type, and passes infinities and NaN on") {
  // 0x38 is 1 or 0.5, and 0x44 is 3 or 4.
  CHECK(uniform_product("f32.e4m3.e5m2.f32", 0x38, 0x44, bits(1)) == bits(33));
  CHECK(uniform_product("f32.e5m2.e4m3.f32", 0x38, 0x44, bits(1)) == bits(13));
  CHECK(uniform_product("f16.e4m3.e4m3.f16", 0x38, 0x44, 0x3c004000) == 0x4e404e80);  // 25, 26
  CHECK(uniform_product("f32.e4m3.e4m3.f32", 1, 1, 0) == bits(0x8p-18F));
  CHECK(uniform_product("f32.e5m2.e5m2.f32", 0x7c, 0xbc, 0) == bits(-HUGE_VALF));
  CHECK(std::isnan(std::bit_cast<float>(uniform_product("f32.e5m2.e5m2.f32", 0x7c, 0, 0))));
  CHECK(std::isnan(std::bit_cast<float>(uniform_product("f32.e4m3.e4m3.f32", 0x7f, 1, 0))));
}

TEST_CASE("8-bit operands lie among the lanes as the manual's figures show") {
  const auto a = [](u32 i, u32 k) { return (7 * i + k * k) % 251; };
  const auto b = [](u32 k, u32 j) { return (3 * k + 31 * j + k * j) % 241; };
  std::vector<u32> words(std::size_t{6} * kLanes);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    for (u32 n = 0; n < 16; ++n) {
      const u32 k = lane % 4 * 4 + n % 4;
      words[n / 4 * kLanes + lane] |= a(lane / 4 + n / 4 % 2 * 8, k + n / 8 * 16) << n % 4 * 8;
      if (n < 8) words[(4 + n / 4) * kLanes + lane] |= b(k + n / 4 * 16, lane / 4) << n % 4 * 8;
    }
  }
  for (const u32 depth : {16, 32}) {
    std::string ptx;
    for (int n = 0; n < 6; ++n) ptx += fmt::format("ld.b32 %r{}, [%own+{}];", n, 128 * n);
    ptx += fmt::format(
        "mma.sync.aligned.m16n8k{}.row.col.s32.u8.u8.s32 {{%r0, %r1, %r2, %r3}}, {}, {{0, 1, 2, "
        "3}};",
        depth, depth == 16 ? "{%r0, %r1}, {%r4}" : "{%r0, %r1, %r2, %r3}, {%r4, %r5}");
    for (int n = 0; n < 4; ++n) ptx += fmt::format("st.b32 [%own+{}], %r{};", 128 * n, n);
    std::vector<u32> d = Kernel(ptx).run(words);
    d.resize(std::size_t{4} * kLanes);
    const auto product = [&](u32 at) {
      const u32 n = at / kLanes;
      const u32 lane = at % kLanes;
      u32 sum = n;
      for (u32 k = 0; k < depth; ++k) {
        sum += a(lane / 4 + n / 2 * 8, k) * b(k, lane % 4 * 2 + n % 2);
      }
      return sum;
    };
    CHECK(d == expected(4 * kLanes, product));
  }
}

}  // namespace
}  // namespace ptxemu::test
