// Expected values are worked out from IEEE 754 and the PTX manual.

#include <cmath>
#include <functional>

#include "gpu/emulator/half.hpp"
#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("float32 arithmetic: rounding modes, subnormals, saturation and NaN") {
  check_all({
      {"add.rn.f32 %r0, 0f3f800000, 0f33800000;", 0x3f800000},  // 1 + 2^-24 is a tie
      {"add.rp.f32 %r0, 0f3f800000, 0f33800000;", 0x3f800001},
      {"sub.rz.f32 %r0, 0f3f800000, 0f30000000;", 0x3f7fffff},
      {"fma.rm.f32 %r0, 0fbf800000, 0f3f800000, 0fb0000000;", 0xbf800001},
      {"mul.f32 %r0, 0f00800000, 0fbf000000;", 0x80400000},
      {"mul.ftz.f32 %r0, 0f00800000, 0fbf000000;", 0x80000000},
      {"mul.f32.ftz %r0, 0f00400000, 0f4b000000;", 0},
      {"add.sat.f32 %r0, 0f3f800000, 0f3f800000;", 0x3f800000},
      {"add.sat.f32 %r0, 0f7f800000, 0fff800000;", 0},
      {"max.f32 %r0, 0f7fc00000, 0fbf800000;", 0xbf800000},
      {"max.f32 %r0, 0fbf800000, 0f7fc00000;", 0xbf800000},
      {"max.NaN.f32 %f0, 0f3f800000, 0f7fc00000; set.nan.u32.f32 %r0, %f0, %f0;", 0xffffffff},
      {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
      {"max.f32 %r0, 0f80000000, 0f00000000;", 0},
      {"div.rn.f32 %r0, 1.0, 3.0;", 0x3eaaaaab},
      {"div.rz.f32 %r0, 1.0, 3.0;", 0x3eaaaaaa},
      {"sqrt.rn.f32 %r0, 2.0;", 0x3fb504f3},
      {"copysign.f32 %r0, -1.0, 2.5e-1;", 0xbe800000},
  });
  check_all({{"rcp.rn.f64 %d0, 0d4008000000000000;", 0x3fd5555555555555},
             {"cvt.ftz.f64.f32 %d0, 0f80000001;", 0x8000000000000000}},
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

TEST_CASE("the vectorisable fp16 conversions agree with the compiler's") {
  int wrong = 0;
  for (u32 half = 0; half < 1 << 16; ++half) {
    const auto value = static_cast<float>(std::bit_cast<_Float16>(static_cast<u16>(half)));
    if (std::isnan(value)) continue;
    wrong += int(bits(F16::widen(half)) != bits(value));
    // Each number, and both sides of the tie above it.
    for (const u32 step : {0, 0xfff, 0x1000, 0x1001, 0x20000, 0x400000}) {
      const auto x = std::bit_cast<float>(bits(value) + (std::isinf(value) ? 0 : step));
      wrong += int(F16::narrow(x) != std::bit_cast<u16>(static_cast<_Float16>(x)));
    }
  }
  CHECK(wrong == 0);
}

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

TEST_CASE("approximations are exact at their special values") {
  check_all({
      {"ex2.approx.f32 %r0, 0fff800000;", 0},
      {"ex2.approx.ftz.f32 %r0, 0f80000000;", 0x3f800000},
      {"ex2.approx.f32 %r0, 0f7f800000;", 0x7f800000},
      {"ex2.approx.ftz.f32 %r0, -130.0;", 0},
      {"ex2.approx.f32 %r0, -130.0;", 0x00080000},
      {"ex2.approx.f32 %f0, 0f7fffffff; set.nan.u32.f32 %r0, %f0, %f0;", 0xffffffff},
      {"lg2.approx.f32 %r0, 0f80000000;", 0xff800000},
      {"lg2.approx.f32 %r0, 1.0;", 0},
      {"rcp.approx.ftz.f32 %r0, 0f80000000;", 0xff800000},
      {"rsqrt.approx.f32 %r0, 0f7f800000;", 0},
      {"tanh.approx.f32 %r0, 0fff800000;", 0xbf800000},
      {"tanh.approx.f32 %r0, 0f00000003;", 3},
      {"div.approx.f32 %r0, 0f7f000000, 0f7f000000;", 0},
      {"div.full.f32 %r0, 0f7f000000, 0f7f000000;", 0x3f800000},
  });
}

TEST_CASE("approximations stay inside the manual's error, use it, and repeat") {
  struct Approximation {
    const char* opcode;
    std::function<double(double)> exact;
    double relative;  // an ulp is up to 2^-23
    float low;
    float high;
  };
  for (const Approximation& a : std::initializer_list<Approximation>{
           {"ex2", [](double x) { return std::exp2(x); }, 0x1p-22, -100, 100},
           {"lg2", [](double x) { return std::log2(x); }, 0x1p-22, 2, 1000},
           {"rcp", [](double x) { return 1 / x; }, 0x1p-23, 0.1F, 50},
           {"sqrt", [](double x) { return std::sqrt(x); }, 0x1p-23, 0.1F, 50},
           {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, std::exp2(-22.9), 0.1F, 50},
           {"tanh", [](double x) { return std::tanh(x); }, 0x1p-11, 0.01F, 6}}) {
    CAPTURE(std::string(a.opcode));
    Kernel kernel(
        fmt::format("ld.f32 %f0, [%own]; {}.approx.f32 %f1, %f0; st.f32 [%own], %f1;", a.opcode));
    kernel.launch.grid = {500};
    const auto operand = [&](u32 t) { return a.low + (a.high - a.low) * float(t) / 16'000; };
    const std::vector<u32> inputs = expected(16'000, [&](u32 t) { return bits(operand(t)); });
    const std::vector<u32> results = kernel.run(inputs);

    int outside = 0;
    int inexact = 0;
    for (u32 t = 0; t < results.size(); ++t) {
      const double exact = a.exact(operand(t));
      const auto got = std::bit_cast<float>(results[t]);
      outside += int(!(std::abs(got / exact - 1) <= a.relative));
      inexact += int(got != static_cast<float>(exact));
    }
    CHECK(outside == 0);
    CHECK(inexact > 1000);
    kernel.launch.schedule_seed = 1;
    CHECK(kernel.run(inputs) == results);
  }
}

TEST_CASE("mul and add are fused only where PTX allows it, and only if that is asked for") {
  // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, which a rounded product loses.
  const auto result = [](const char* mul, const char* rest, Fusion fusion) {
    Kernel kernel(
        fmt::format("mov.f32 %f0, 0f3f800800; {} %f1, %f0, %f0; mov.f32 %f0, 0f3f801000; {};"
                    "st.f32 [%data], %f2;",
                    mul, rest));
    kernel.fusion = fusion;
    return kernel.run({1}).front();
  };
  CHECK(result("mul.f32", "sub.f32 %f2, %f1, %f0", Fusion::fused) == bits(0x1p-24F));
  CHECK(result("mul.f32", "sub.f32 %f2, %f0, %f1", Fusion::fused) == bits(-0x1p-24F));
  CHECK(result("mul.f32", "bra L; L: add.f32 %f2, 0fbf801000, %f1", Fusion::fused) ==
        bits(0x1p-24F));
  CHECK(result("mul.f32", "sub.f32 %f2, %f1, %f0", Fusion::separate) == 0);
  CHECK(result("mul.rn.f32", "sub.f32 %f2, %f1, %f0", Fusion::fused) == 0);
  CHECK(result("mul.f32", "sub.rn.f32 %f2, %f1, %f0", Fusion::fused) == 0);
  CHECK(result("mul.f32", "mov.f32 %f1, %f0; sub.f32 %f2, %f1, %f0", Fusion::fused) == 0);
}

}  // namespace
}  // namespace ptxemu::test
