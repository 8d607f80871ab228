// Expected values are worked out from IEEE 754 and the PTX manual.

#include <immintrin.h>

#include <cmath>

#include "gpu/emulator/half.hpp"
#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("between integers: the source's sign extends, and the result is cut or clamped") {
  check_all({
      {"cvt.s32.s8 %r0, 0x180;", 0xffffff80},
      {"cvt.u32.s8 %r0, 0x80;", 0xffffff80},
      {"cvt.s32.u8 %r0, 0x180;", 0x80},
      {"cvt.s32.u16 %r0, 0x8000;", 0x8000},
      {"mov.b64 %d1, 0x500000006; cvt.u32.u64 %r0, %d1;", 6},
      // A wider register is filled by the sign of the result's type.
      {"cvt.s16.u32 %r0, 0x18000;", 0xffff8000},
      {"cvt.s8.u32 %r0, 0x17f;", 0x7f},
      {"cvt.u16.s8 %r0, 0x80;", 0xff80},
      {"cvt.u8.s32 %r0, -1;", 0xff},
      {"cvt.sat.u8.s32 %r0, -4;", 0},
      {"cvt.sat.u8.u16 %r0, 256;", 0xff},
      {"cvt.sat.s8.s32 %r0, -129;", 0xffffff80},
      {"cvt.sat.s8.u8 %r0, 128;", 0x7f},
      {"cvt.sat.s16.u32 %r0, -1;", 0x7fff},
      {"cvt.sat.u16.s64 %r0, 0x100000000;", 0xffff},
      {"cvt.sat.u32.s32 %r0, 0x80000000;", 0},
      {"cvt.sat.s32.s64 %r0, -0x80000001;", 0x80000000},
  });
  check_all({{"cvt.s64.s32 %d0, -2;", 0xfffffffffffffffe},
             {"cvt.u64.u32 %d0, -2;", 0xfffffffe},
             {"cvt.u64.s16 %d0, 0x8000;", 0xffffffffffff8000},
             {"cvt.s8.u32 %d0, 0x80;", 0xffffffffffffff80},
             {"cvt.sat.s64.u64 %d0, -1;", 0x7fffffffffffffff},
             {"cvt.sat.u64.s64 %d0, -1;", 0}},
            true);
}

TEST_CASE("conversions of floats") {
  check_all({
      {"cvt.rn.f32.s32 %r0, 16777219;", 0x4b800002},
      {"cvt.rz.f32.u32 %r0, -1;", 0x4f7fffff},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
      {"cvt.rni.s32.f32 %r0, 2.5;", 2},
      {"cvt.rmi.s32.f32 %r0, -0.5;", 0xffffffff},
      {"cvt.rzi.s32.f32 %r0, 1e20;", 0x7fffffff},
      {"cvt.rzi.u32.f32 %r0, -3.0;", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7fc00000;", 0},
      {"cvt.rpi.f32.f32 %r0, 1.25;", 0x40000000},
      {"cvt.sat.f32.f32 %r0, -2.0;", 0},
      {"cvt.rn.ftz.f32.f64 %r0, 1e-40;", 0},
      {"cvt.rna.tf32.f32 %r0, 0f3f801000;", 0x3f802000},
      {"cvt.rn.f16x2.f32 %r0, 1.0, -2.0;", 0x3c00c000},
      {"cvt.rn.f16x2.f32 %r0, 65519.0, 65520.0;", 0x7bff7c00},
      {"cvt.rz.f16x2.f32 %r0, 1e9, 0f3f801fff;", 0x7bff3c00},
      {"cvt.rn.satfinite.f16x2.f32 %r0, 0fff800000, 1e9;", 0xfbff7bff},
      {"cvt.rn.relu.bf16x2.f32 %r0, -1.0, 0f7fc00000;", 0x00007fff},
      {"cvt.rn.bf16x2.f32 %r0, 0f3f808000, 0f3f818000;", 0x3f803f82},
      {"mov.b16 %h0, 1; cvt.f32.f16 %r0, %h0;", 0x33800000},
      {"cvt.rn.f16.f64 %h0, 0d3ff0020000000001; cvt.u32.u16 %r0, %h0;", 0x3c01},
  });
}

/// The 16 bits that a conversion leaves in %h0.
u32 half(const std::string& ptx) {
  return word(ptx + "; cvt.u32.u16 %r0, %h0;");
}

TEST_CASE("from integers to floats, in each direction of rounding") {
  check_all({
      {"cvt.rn.f32.s32 %r0, 16777217;", 0x4b800000},
      {"cvt.rp.f32.s32 %r0, 16777217;", 0x4b800001},
      {"cvt.rp.f32.s32 %r0, -16777217;", 0xcb800000},
      {"cvt.rm.f32.s32 %r0, -16777217;", 0xcb800001},
      {"cvt.rm.f32.s32 %r0, 0;", 0},
      {"cvt.rm.f32.u32 %r0, 0;", 0},
      {"cvt.rm.f32.u64 %r0, 0;", 0},
      {"cvt.rn.f32.u32 %r0, -1;", 0x4f800000},
      {"cvt.rp.f32.u32 %r0, 0x80000001;", 0x4f000001},
      {"cvt.rz.f32.u64 %r0, -1;", 0x5f7fffff},
      {"cvt.rp.f32.u64 %r0, 0x8000000000000001;", 0x5f000001},
      {"cvt.rz.f32.s64 %r0, 0x8000000000000001;", 0xdeffffff},
      {"cvt.rn.f32.s8 %r0, 0x80;", 0xc3000000},
      {"cvt.rn.sat.f32.s32 %r0, 2;", 0x3f800000},
  });
  check_all({{"cvt.rn.f64.u64 %d0, -1;", 0x43f0000000000000},
             {"cvt.rz.f64.u64 %d0, -1;", 0x43efffffffffffff},
             {"cvt.rm.f64.u64 %d0, 0;", 0},
             {"cvt.rm.f64.u32 %d0, 0;", 0},
             {"cvt.rn.f64.s64 %d0, 0x20000000000001;", 0x4340000000000000},
             {"cvt.rm.f64.s64 %d0, -0x20000000000001;", 0xc340000000000001},
             {"cvt.rn.f64.s32 %d0, 0x80000000;", 0xc1e0000000000000}},
            true);
  CHECK(half("cvt.rn.f16.s32 %h0, 2049") == 0x6800);
  CHECK(half("cvt.rp.f16.s32 %h0, 2049") == 0x6801);
  CHECK(half("cvt.rn.f16.u16 %h0, 65520") == 0x7c00);
  CHECK(half("cvt.rz.f16.u64 %h0, -1") == 0x7bff);
  CHECK(half("cvt.rm.f16.s32 %h0, -65505") == 0xfc00);
  CHECK(half("cvt.rn.bf16.u32 %h0, 0x80800001") == 0x4f01);  // a tie, if rounded to float32 first
}

TEST_CASE("from floats to integers: ties, clamping and NaN") {
  check_all({
      {"cvt.rni.s32.f32 %r0, -3.5;", 0xfffffffc},
      {"cvt.rni.s32.f32 %r0, 0f3effffff;", 0},
      {"cvt.rzi.s32.f32 %r0, -1.75;", 0xffffffff},
      {"cvt.rpi.s32.f32 %r0, 0f00000001;", 1},
      {"cvt.rpi.ftz.s32.f32 %r0, 0f00000001;", 0},
      {"cvt.rzi.s32.f32 %r0, 0f4effffff;", 0x7fffff80},
      {"cvt.rzi.s32.f32 %r0, 0f4f000000;", 0x7fffffff},
      {"cvt.rzi.s32.f32 %r0, 0fff800000;", 0x80000000},
      {"cvt.rzi.u32.f32 %r0, 0f4f800000;", 0xffffffff},
      {"cvt.rmi.u32.f32 %r0, -0.5;", 0},
      {"cvt.rni.u8.f32 %r0, 255.5;", 0xff},
      {"cvt.rni.sat.s8.f32 %r0, -200.0;", 0xffffff80},
      {"cvt.rzi.u16.f32 %r0, 0fffc00000;", 0},
      {"cvt.rni.s32.f64 %r0, 2147483647.5;", 0x7fffffff},
      {"mov.b16 %h0, 0x7bff; cvt.rzi.s16.f16 %r0, %h0;", 0x7fff},
      {"mov.b16 %h0, 0x7e00; cvt.rni.s32.f16 %r0, %h0;", 0},
      {"mov.b16 %h0, 0x8001; cvt.rmi.s32.bf16 %r0, %h0;", 0xffffffff},
      // NaN gives the top bit alone if either type has 64 bits.
      {"cvt.rzi.u32.f64 %r0, 0d7ff8000000000000;", 0x80000000},
      {"cvt.rzi.s16.f64 %r0, 0d7ff8000000000000;", 0xffff8000},
  });
  check_all({{"cvt.rzi.u64.f32 %d0, 0f7fc00000;", 0x8000000000000000},
             {"cvt.rzi.s64.f64 %d0, 0d43e0000000000000;", 0x7fffffffffffffff},
             {"cvt.rzi.s64.f32 %d0, 0fff800000;", 0x8000000000000000},
             {"cvt.rzi.u64.f64 %d0, 0d43efffffffffffff;", 0xfffffffffffff800},
             {"cvt.rzi.u64.f64 %d0, 0d43f0000000000000;", 0xffffffffffffffff}},
            true);
}

TEST_CASE("between float32, float64 and tf32") {
  check_all({
      {"cvt.rni.f32.f32 %r0, -0.5;", 0x80000000},
      {"cvt.rzi.f32.f32 %r0, 0f7f7fffff;", 0x7f7fffff},
      {"cvt.rmi.f32.f32 %r0, 0f80000001;", 0xbf800000},
      {"cvt.rmi.ftz.f32.f32 %r0, 0f80000001;", 0x80000000},
      {"cvt.ftz.f32.f32 %r0, 0f807fffff;", 0x80000000},
      {"cvt.sat.f32.f32 %r0, 0f7fc00000;", 0},
      {"cvt.sat.f32.f32 %r0, 0f7f800000;", 0x3f800000},
      {"cvt.rn.f32.f64 %r0, 0d47effffff0000000;", 0x7f800000},  // halfway from the largest to 2^128
      {"cvt.rz.f32.f64 %r0, 1e300;", 0x7f7fffff},
      {"cvt.rp.f32.f64 %r0, -1e300;", 0xff7fffff},
      {"cvt.rn.f32.f64 %r0, 0d3690000000000000;", 0},  // 2^-150
      {"cvt.rn.f32.f64 %r0, 0d3690000000000001;", 1},
      {"cvt.rm.f32.f64 %r0, -1e-300;", 0x80000001},
      {"cvt.rm.ftz.f32.f64 %r0, -1e-300;", 0x80000000},
      {"cvt.rna.tf32.f32 %r0, 0fbf801000;", 0xbf802000},
      {"cvt.rna.tf32.f32 %r0, 0f3f800fff;", 0x3f800000},
      {"cvt.rna.tf32.f32 %r0, 0f7f7ff000;", 0x7f800000},
      {"cvt.rna.tf32.f32 %r0, 0fff800000;", 0xff800000},
  });
  check_all({{"cvt.f64.f32 %d0, 0f80000001;", 0xb6a0000000000000},
             {"cvt.ftz.f64.f32 %d0, 0f80000001;", 0x8000000000000000},
             {"cvt.rni.f64.f64 %d0, 0d432fffffffffffff;", 0x4330000000000000},  // 2^52 - 1/2
             {"cvt.rpi.f64.f64 %d0, -0.75;", 0x8000000000000000},
             {"cvt.sat.f64.f64 %d0, 0dfff8000000000000;", 0},
             {"mov.b16 %h0, 0x8001; cvt.f64.f16 %d0, %h0;", 0xbe70000000000000}},
            true);
  for (const char* ptx :
       {"cvt.rna.tf32.f32 %r0, 0f7fffffff;", "cvt.rz.f32.f64 %r0, 0d7ff0000000000001;",
        "cvt.rni.f32.f32 %r0, 0f7fc00000;", "mov.b16 %h0, 0x7c01; cvt.f32.f16 %r0, %h0;"}) {
    CHECK(std::isnan(std::bit_cast<float>(word(ptx))));
  }
}

TEST_CASE("to and from the 16-bit floats") {
  check_all({
      {"cvt.rn.f16x2.f32 %r0, 0fb3000000, 0f33000001;", 0x80000001},  // around 2^-25
      {"cvt.rn.f16x2.f32 %r0, 0f387fe000, 0f387fdfff;", 0x040003ff},  // around 2^-14 - 2^-25
      {"cvt.rz.f16x2.f32 %r0, 0fff800000, 0fb37fffff;", 0xfc008000},
      {"cvt.rz.relu.f16x2.f32 %r0, 0fffc00000, 0fff800000;", 0x7fff0000},
      {"cvt.rn.relu.satfinite.f16x2.f32 %r0, -1e9, 65520.0;", 0x00007bff},
      {"cvt.rn.bf16x2.f32 %r0, 0f7f7f8000, 0f7f7f7fff;", 0x7f807f7f},
      {"cvt.rn.bf16x2.f32 %r0, 0f80008000, 0f00018000;", 0x80000002},
      {"cvt.rz.bf16x2.f32 %r0, 0fff7fffff, 0f0001ffff;", 0xff7f0001},
      {"cvt.rn.satfinite.bf16x2.f32 %r0, 0f7f7f8000, 0fff800000;", 0x7f7fff7f},
      {"mov.b32 %r0, -1; cvt.rn.f16.f32 %r0, -0.0;", 0x8000},
      {"mov.b16 %h0, 0xfc00; cvt.f32.f16 %r0, %h0;", 0xff800000},
      {"mov.b16 %h0, 0x8001; cvt.f32.bf16 %r0, %h0;", 0x80010000},
      {"mov.b16 %h0, 0x8001; cvt.ftz.f32.bf16 %r0, %h0;", 0x80000000},
      {"mov.b16 %h0, 0x0001; cvt.ftz.f32.f16 %r0, %h0;", 0x33800000},  // normal as a float32
      {"mov.b16 %h0, 0x7c00; cvt.sat.f32.f16 %r0, %h0;", 0x3f800000},
  });
  CHECK(half("cvt.rp.f16.f32 %h0, 0f00000001") == 1);
  CHECK(half("cvt.rp.ftz.f16.f32 %h0, 0f00000001") == 0);
  CHECK(half("cvt.rn.ftz.f16.f32 %h0, 0f33800000") == 1);  // .ftz is for float32 alone
  CHECK(half("cvt.rm.f16.f32 %h0, 1e9") == 0x7bff);
  CHECK(half("cvt.rp.f16.f32 %h0, 65505.0") == 0x7c00);
  CHECK(half("cvt.rn.sat.f16.f32 %h0, 0f7fc00000") == 0);
  CHECK(half("cvt.rn.sat.f16.f32 %h0, 1e9") == 0x3c00);
  CHECK(half("cvt.rm.f16.f64 %h0, 0d8000000000000001") == 0x8001);
  CHECK(half("cvt.rz.bf16.f64 %h0, -1e300") == 0xff7f);
  CHECK(half("cvt.rn.bf16.f64 %h0, 0d3ff0100000000001") == 0x3f81);  // just above a tie
  CHECK(half("mov.b16 %h1, 0x4100; cvt.rni.f16.f16 %h0, %h1") == 0x4000);
  CHECK(half("mov.b16 %h1, 0x8001; cvt.rpi.bf16.bf16 %h0, %h1") == 0x8000);
  CHECK(half("mov.b16 %h1, 0x7bff; cvt.rn.bf16.f16 %h0, %h1") == 0x4780);
  CHECK(half("mov.b16 %h1, 0x4780; cvt.rn.f16.bf16 %h0, %h1") == 0x7c00);
  // A NaN whose payload is all in the bits that are dropped must not become an infinity.
  CHECK((half("cvt.rn.satfinite.f16.f32 %h0, 0f7f800001") & 0x7fff) > 0x7c00);
  CHECK((half("cvt.rz.bf16.f32 %h0, 0f7f800001") & 0x7fff) > 0x7f80);
  CHECK((half("cvt.rn.bf16.f32 %h0, 0f7fffffff") & 0x7fff) > 0x7f80);
}

TEST_CASE("the vectorisable fp16 conversions agree with the compiler's") {
  int wrong = 0;
  for (u32 half = 0; half < 1 << 16; ++half) {
    const auto value = _cvtsh_ss(static_cast<u16>(half));
    if (std::isnan(value)) continue;
    wrong += int(bits(F16::widen(half)) != bits(value));
    // Each number, and both sides of the tie above it.
    for (const u32 step : {0, 0xfff, 0x1000, 0x1001, 0x20000, 0x400000}) {
      const auto x = std::bit_cast<float>(bits(value) + (std::isinf(value) ? 0 : step));
      wrong += int(F16::narrow(x) != _cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT));
    }
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace ptxemu::test
