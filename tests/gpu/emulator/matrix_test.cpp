// Edge values through mma. The PTX manual leaves the order and rounding of a sum open, so every
// finite sum here is exact.

#include <array>
#include <cmath>
#include <limits>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

struct Form {
  int depth;
  const char* input;
  const char* accumulator;
};

constexpr std::array<Form, 8> kForms{{{8, "f16", "f16"},
                                      {16, "f16", "f16"},
                                      {8, "f16", "f32"},
                                      {16, "f16", "f32"},
                                      {8, "bf16", "f32"},
                                      {16, "bf16", "f32"},
                                      {4, "tf32", "f32"},
                                      {8, "tf32", "f32"}}};

constexpr float kInfinity = HUGE_VALF;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

struct Factors {
  float a;
  float b;
};

/// The first element of each lane's result. A[0][k] and B[k][0] are the terms, C[0][0] is c, and
/// all else is zero. So lane 0 has the sum, lane 1 another column, and lane 4 another row.
std::vector<u32> product(const Form& form, const TensorCore& core, Factors first, Factors second,
                         float c) {
  const bool tf32 = mentions(form.input, "tf32");
  const bool half_sum = mentions(form.accumulator, "f16");
  const bool deep = form.depth == (tf32 ? 8 : 16);
  // The terms are in lanes 0 and 1, as float32.
  std::string ptx =
      "ld.f32 %f0, [%own]; ld.f32 %f1, [%own+128]; ld.b32 %r0, [%own+256]; mov.b32 %r3, 0;";
  ptx += tf32 ? "mov.b32 %r1, %f0; mov.b32 %r2, %f1;"
              : fmt::format("cvt.rn.{0}x2.f32 %r1, 0.0, %f0; cvt.rn.{0}x2.f32 %r2, 0.0, %f1;",
                            form.input);
  if (half_sum) ptx += "cvt.rn.f16x2.f32 %r0, 0.0, %r0;";
  ptx += fmt::format(
      "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {{%r0, {3}}}, {{%r1, {4}}}, {{%r2{5}}}, "
      "{{%r0, {6}}};",
      form.depth, form.accumulator, form.input, half_sum ? "%r4" : "%r4, %r5, %r6",
      deep ? "%r3, %r3, %r3" : "%r3", deep ? ", %r3" : "", half_sum ? "%r3" : "%r3, %r3, %r3");
  if (half_sum) ptx += "mov.b32 {%h0, _}, %r0; cvt.f32.f16 %r0, %h0;";

  Kernel kernel(ptx + "st.b32 [%own], %r0;");
  kernel.launch.tensor_core = core;
  std::vector<u32> words(std::size_t{3} * kLanes);
  words[0] = bits(first.a);
  words[1] = bits(second.a);
  words[kLanes] = bits(first.b);
  words[kLanes + 1] = bits(second.b);
  words[std::size_t{2} * kLanes] = bits(c);
  return kernel.run(words);
}

/// Calls test(form, element), where element(first, second, c, lane) is a result of product().
template <class Test>
void for_each_form(const Test& test) {
  for (const TensorCore& core : {kA100, kH100}) {
    for (const Form& form : kForms) {
      INFO(fmt::format("k{} {} into {}, blocks of {}", form.depth, form.input, form.accumulator,
                       core.block));
      test(form, [&](Factors first, Factors second, float c, int lane = 0) {
        return std::bit_cast<float>(product(form, core, first, second, c).at(lane));
      });
    }
  }
}

TEST_CASE("infinities and NaN pass through mma, and stay in their row or column") {
  for_each_form([](const Form& /*form*/, const auto& d) {
    CHECK(d({2, 3}, {-1, 4}, 0.5F) == 2.5F);
    CHECK(d({kInfinity, -2}, {1, 1}, 1) == -kInfinity);
    CHECK(d({-kInfinity, -kInfinity}, {1, kInfinity}, 0) == kInfinity);
    CHECK(d({-60000, 1}, {}, kInfinity) == kInfinity);
    CHECK(std::isnan(d({kInfinity, 0}, {1, 1}, 0)));
    CHECK(std::isnan(d({kInfinity, 1}, {-1, kInfinity}, 0)));
    CHECK(std::isnan(d({kInfinity, 1}, {}, -kInfinity)));
    CHECK(std::isnan(d({1, 1}, {0, kNaN}, 0)));
    CHECK(std::isnan(d({1, 1}, {}, kNaN)));
    CHECK(std::isnan(d({kNaN, 1}, {}, 0, 1)));
    CHECK(d({kNaN, 1}, {}, 0, 4) == 0);
    CHECK(std::isnan(d({1, kInfinity}, {}, 0, 4)));
    CHECK(d({1, kInfinity}, {}, 0, 1) == 0);
    CHECK(d({1, 1}, {}, kNaN, 1) == 0);
  });
}

TEST_CASE("products at the ends of the inputs' range are exact") {
  for_each_form([](const Form& form, const auto& d) {
    if (mentions(form.accumulator, "f16")) {
      CHECK(d({65504, 1}, {}, 0) == 65504);
      CHECK(d({65504, -2}, {}, 0) <= -65504);  // or infinity, by the rounding
      CHECK(d({0x1p-14F, 0x1p-10F}, {}, 0) == 0x1p-24F);
    } else if (form.input == std::string_view("f16")) {
      CHECK(d({65504, 65504}, {}, 0) == 4290774016.0F);
      CHECK(d({0x1p-14F, -0x1p-14F}, {}, 0) == -0x1p-28F);
    } else {
      CHECK(d({0x1.fep127F, 1}, {}, 0) == 0x1.fep127F);
      CHECK(d({0x1p127F, 0x1p-126F}, {}, 1) == 3);
      CHECK(d({0x1p-126F, -0x1p-10F}, {}, 0) == -0x1p-136F);
    }
  });
}

TEST_CASE("a subnormal input counts in full or not at all") {
  // The manual allows both.
  for_each_form([](const Form& form, const auto& d) {
    const float subnormal = form.input == std::string_view("f16") ? 0x3p-24F : 0x3p-133F;
    const float result = d({subnormal, 0x1p15F}, {}, 0);
    CHECK((result == subnormal * 0x1p15F || result == 0));
  });
}

TEST_CASE("ldmatrix and movmatrix move bits, whatever they would mean as numbers") {
  // Element n of the matrix, in row-major order, is an fp16 NaN or subnormal that tells its place.
  const auto element = [](u32 n) { return (n % 2 == 0 ? 0xfc01 : 0x0001) + n; };
  const std::vector<u32> matrix =
      expected(kLanes, [&](u32 t) { return element(2 * t) | element(2 * t + 1) << 16; });
  const std::vector<u32> transposed = expected(kLanes, [&](u32 t) {
    return element(t % 4 * 16 + t / 4) | element(t % 4 * 16 + 8 + t / 4) << 16;
  });
  const auto after = [&](const char* ptx) {
    return Kernel(fmt::format(R"(
      .shared .align 16 .b8 s[128];
      ld.b32 %r1, [%own]; mov.u32 %r2, s; mad.lo.u32 %r3, %id, 4, %r2; st.shared.b32 [%r3], %r1;
      and.b32 %r3, %id, 7; mad.lo.u32 %r3, %r3, 16, %r2; bar.sync 0;
      {}; st.b32 [%own], %r0;)",
                              ptx))
        .run(matrix);
  };
  CHECK(after("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r3]") == matrix);
  CHECK(after("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r4, %r0}, [%r3]") == transposed);
  CHECK(after("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4, %r5, %r6, %r0}, [%r3]") == matrix);
  CHECK(after("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1") == transposed);
}

}  // namespace
}  // namespace ptxemu::test
