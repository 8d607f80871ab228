// The special values and the largest errors are those of the PTX manual.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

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

TEST_CASE("approximations at zeros and infinities, and at subnormals that .ftz makes zero") {
  check_all({
      {"ex2.approx.ftz.f32 %r0, 0f807fffff;", 0x3f800000},
      {"ex2.approx.f32 %r0, 0f7f7fffff;", 0x7f800000},
      {"ex2.approx.ftz.f32 %r0, 0fff7fffff;", 0},
      {"lg2.approx.f32 %r0, 0f7f800000;", 0x7f800000},
      {"lg2.approx.ftz.f32 %r0, 0f80000001;", 0xff800000},
      {"rcp.approx.f32 %r0, 0fff800000;", 0x80000000},
      {"rcp.approx.ftz.f32 %r0, 0f007fffff;", 0x7f800000},
      {"rcp.approx.ftz.f32 %r0, 0fff000000;", 0x80000000},
      {"sqrt.approx.f32 %r0, 0f80000000;", 0x80000000},
      {"sqrt.approx.f32 %r0, 0f7f800000;", 0x7f800000},
      {"sqrt.approx.ftz.f32 %r0, 0f80000001;", 0x80000000},
      {"rsqrt.approx.f32 %r0, 0f80000000;", 0xff800000},
      {"rsqrt.approx.ftz.f32 %r0, 0f00000001;", 0x7f800000},
      {"tanh.approx.f32 %r0, 0f80000000;", 0x80000000},
      {"tanh.approx.f32 %r0, 0f7f800000;", 0x3f800000},
      {"sin.approx.f32 %r0, 0f80000000;", 0x80000000},
      {"sin.approx.ftz.f32 %r0, 0f00000001;", 0},
      {"cos.approx.f32 %r0, 0f80000000;", 0x3f800000},
      {"cos.approx.ftz.f32 %r0, 0f007fffff;", 0x3f800000},
      {"div.approx.f32 %r0, -1.0, 0f7e800001;", 0x80000000},  // the divisor is above 2^126
      {"div.approx.ftz.f32 %r0, 0f80800000, 4.0;", 0x80000000},
      {"div.full.f32 %r0, -1.0, 0f00000000;", 0xff800000},
      {"div.full.ftz.f32 %r0, 0f00800000, 0f00400000;", 0x7f800000},
  });
  check_all(
      {
          {"rsqrt.approx.f64 %d0, 0d8000000000000000;", 0xfff0000000000000},
          {"rsqrt.approx.f64 %d0, 0d7ff0000000000000;", 0},
          {"rsqrt.approx.ftz.f64 %d0, 0d800fffffffffffff;", 0xfff0000000000000},
          {"rcp.approx.ftz.f64 %d0, 0d000fffffffffffff;", 0x7ff0000000000000},
          {"rcp.approx.ftz.f64 %d0, 0dfff0000000000000;", 0x8000000000000000},
          {"rcp.approx.ftz.f64 %d0, 0dffe0000000000000;", 0x8000000000000000},
          {"rcp.approx.ftz.f64 %d0, 0dfff8000000000000;", 0x7fffffff00000000},
          {"rsqrt.approx.ftz.f64 %d0, 0d7ff0000100000000;", 0x7fffffff00000000},
      },
      true);
  for (const char* opcode : {"rcp", "rsqrt"}) {
    const auto result = [&](const char* a) {
      return doubleword(fmt::format("{}.approx.ftz.f64 %d0, {};", opcode, a));
    };
    CHECK(result("0d40080000ffffffff") == result("0d4008000000000000"));
    CHECK(u32(result("0d4008000000000000")) == 0);
  }
}

TEST_CASE("approximations outside their domain give NaN") {
  const auto is_nan = [](const char* opcode, const char* operands) {
    return std::isnan(std::bit_cast<float>(
        word(fmt::format("mov.b32 %r0, 0; {}.approx.f32 %r0, {};", opcode, operands))));
  };
  for (const char* opcode : {"ex2", "lg2", "rcp", "sqrt", "rsqrt", "tanh", "sin", "cos"}) {
    CHECK(is_nan(opcode, "0fff800001"));
  }
  for (const char* opcode : {"lg2", "sqrt", "rsqrt"}) {
    CHECK(is_nan(opcode, "0f80800000"));
    CHECK(is_nan(opcode, "0fff800000"));
  }
  CHECK(is_nan("sin", "0f7f800000"));
  CHECK(is_nan("cos", "0fff800000"));
  CHECK(is_nan("div", "0f7f800000, 0f7f000000"));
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
    kernel.launch.settings.schedule_seed = 1;
    CHECK(kernel.run(inputs) == results);
  }
}

/// The largest error(x, result) of PTX that turns %f0 into %f1, over floats evenly spaced in their
/// bits, so that every binade from `low` to `high` is met.
double worst(const std::string& ptx, float low, float high,
             const std::function<double(double, double)>& error) {
  constexpr u32 kCount = 4096;
  Kernel kernel("ld.f32 %f0, [%own];" + ptx + "; st.f32 [%own], %f1;");
  kernel.launch.grid = {kCount / kLanes};
  const std::vector<u32> inputs = expected(kCount, [&](u32 t) {
    return bits(low) + u32(u64{bits(high) - bits(low)} * t / (kCount - 1));
  });
  const std::vector<u32> results = kernel.run(inputs);
  double largest = 0;
  for (u32 t = 0; t < kCount; ++t) {
    const double e =
        std::abs(error(std::bit_cast<float>(inputs[t]), std::bit_cast<float>(results[t])));
    largest = std::isnan(e) ? HUGE_VAL : std::max(largest, e);
  }
  return largest;
}

double ulps(double got, double exact) {
  return std::ldexp(got - exact, 23 - std::max(std::ilogb(exact), -126));
}

TEST_CASE("the errors hold among subnormals and up to the largest number") {
  constexpr float kLeast = 0x1p-149F;
  constexpr float kMost = 0x1.fffffep127F;
  CHECK(worst("ex2.approx.f32 %f1, %f0", -120, -150,
              [](double x, double y) { return ulps(y, std::exp2(x)); }) <= 2);
  CHECK(worst("ex2.approx.f32 %f1, %f0", 127, 0x1.fffffep6F,
              [](double x, double y) { return ulps(y, std::exp2(x)); }) <= 2);
  CHECK(worst("lg2.approx.f32 %f1, %f0", kLeast, 0.5,
              [](double x, double y) { return y / std::log2(x) - 1; }) <= 0x1p-22);
  CHECK(worst("lg2.approx.f32 %f1, %f0", 0.5, 2,
              [](double x, double y) { return y - std::log2(x); }) <= 0x1p-22);
  CHECK(worst("rcp.approx.f32 %f1, %f0", 0x1p-127F, kMost,
              [](double x, double y) { return ulps(y, 1 / x); }) <= 1);
  CHECK(worst("sqrt.approx.f32 %f1, %f0", kLeast, kMost,
              [](double x, double y) { return y / std::sqrt(x) - 1; }) <= 0x1p-23);
  CHECK(worst("rsqrt.approx.f32 %f1, %f0", kLeast, kMost,
              [](double x, double y) { return y * std::sqrt(x) - 1; }) <= std::exp2(-22.9));
  CHECK(worst("tanh.approx.f32 %f1, %f0", kLeast, kMost,
              [](double x, double y) { return y / std::tanh(x) - 1; }) <= 0x1p-11);
  for (const std::string opcode : {"div.approx", "div.full"}) {
    CHECK(worst(opcode + ".f32 %f1, %f0, 3.0", kLeast, kMost,
                [](double x, double y) { return ulps(y, x / 3); }) <= 2);
  }
  constexpr float kTurn = 2 * std::numbers::pi_v<float>;
  CHECK(worst("sin.approx.f32 %f1, %f0", 0.01F, kTurn,
              [](double x, double y) { return y - std::sin(x); }) <= std::exp2(-20.5));
  CHECK(worst("cos.approx.f32 %f1, %f0", 0.01F, kTurn,
              [](double x, double y) { return y - std::cos(x); }) <= std::exp2(-20.5));
}

TEST_CASE("an approximate quotient that is the largest number does not overflow") {
  for (const char* opcode : {"div.approx", "div.full"}) {
    // Thread t divides the most negative float times 2^-t by 2^-t.
    const std::vector<u32> results =
        each_thread(fmt::format("mad.lo.s32 %r1, %id, -0x800000, 0xff7fffff; mad.lo.s32 %r2, %id, "
                                "-0x800000, 0x3f800000;"
                                "{}.f32 %r0, %r1, %r2;",
                                opcode),
                    126);
    CHECK(std::ranges::min(results) >= 0xff7ffffd);
    CHECK(std::ranges::max(results) <= 0xff7fffff);
  }
}

}  // namespace
}  // namespace ptxemu::test
