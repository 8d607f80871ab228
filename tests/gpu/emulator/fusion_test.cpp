// With p bits of precision, (1 + e)^2 - (1 + 2 e) is e^2 if it is fused. If e^2 is at most 2^-p, a
// rounded product loses it, and the result is 0.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

constexpr u32 kExact = 0x33800000;  // 2^-24
constexpr u32 kSign = 0x80000000;

std::vector<u32> run(const std::string& body, Fusion fusion = Fusion::fused) {
  Kernel kernel(body);
  kernel.fusion = fusion;
  return kernel.run({1, 1});
}

/// Returns %f2. It starts with 1 + e in %f0, 1 + 2 e in %f3, and %p0 false, for e = 2^-12.
u32 single(const std::string& body, Fusion fusion = Fusion::fused) {
  return run("mov.f32 %f0, 0f3f800800; mov.f32 %f3, 0f3f801000; setp.eq.u32 %p0, 0, 1;" + body +
                 "st.f32 [%data], %f2;",
             fusion)
      .front();
}

u32 after_square(const std::string& rest) {
  return single("mul.f32 %f1, %f0, %f0;" + rest);
}

TEST_CASE("mul and add are fused only where PTX allows it, and only if that is asked for") {
  CHECK(after_square("sub.f32 %f2, %f1, %f3;") == kExact);
  CHECK(after_square("sub.f32 %f2, %f3, %f1;") == (kExact | kSign));
  CHECK(after_square("bra L; L: add.f32 %f2, 0fbf801000, %f1;") == kExact);
  CHECK(after_square("mov.f32 %f0, 0f00000000; sub.sat.f32 %f2, %f1, %f3;") == kExact);
  CHECK(after_square("sub.rn.f32 %f2, %f1, %f3;") == 0);
  CHECK(after_square("sub.ftz.f32 %f2, %f1, %f3;") == 0);
  CHECK(after_square("mov.f32 %f1, %f3; sub.f32 %f2, %f1, %f3;") == 0);
  CHECK(single("mul.rn.f32 %f1, %f0, %f0; sub.f32 %f2, %f1, %f3;") == 0);
  CHECK(single("mul.sat.f32 %f1, %f0, %f0; sub.f32 %f2, %f1, 0f3f800000;") == 0);
  CHECK(single("mul.f32 %f1, %f0, %f0; sub.f32 %f2, %f1, %f3;", Fusion::separate) == 0);
}

TEST_CASE("a product is fused only if all of its users can be") {
  const std::string difference = "sub.f32 %f2, %f1, %f3;";
  for (const char* other :
       {"max.f32 %f4, %f1, %f0;", "st.f32 [%data+4], %f1;", "add.rn.f32 %f4, %f1, %f0;",
        "add.f32 %f4, %f1, %f1;", "setp.gt.f32 %p1, %f1, %f0;",
        "@!%p0 bra L; mul.f32 %f4, %f1, %f0; L:"}) {
    CAPTURE(std::string_view(other));
    CHECK(after_square(other + difference) == 0);
    CHECK(after_square(difference + other) == 0);
  }
  CHECK(after_square(difference + "add.f32 %f4, %f0, %f1;") == kExact);
  // The max reads another value of the same register.
  CHECK(after_square(difference + "mov.f32 %f1, %f0; max.f32 %f4, %f1, %f0;") == kExact);
  CHECK(after_square(difference + "@%p0 mov.f32 %f1, %f0; max.f32 %f4, %f1, %f0;") == 0);
  CHECK(single("mov.f32 %f1, %f0; L: max.f32 %f4, %f1, %f0; mul.f32 %f1, %f0, %f0;" + difference +
               "@%p0 bra L;") == 0);
}

TEST_CASE("a sum that may see another value than the product is not fused") {
  CHECK(after_square("@%p0 bra L; mov.f32 %f1, %f3; L: sub.f32 %f2, %f1, %f3;") == 0);
  CHECK(after_square("@!%p0 mov.f32 %f1, %f3; sub.f32 %f2, %f1, %f3;") == 0);
}

TEST_CASE("of two products in a difference, the left is exact and the right is rounded") {
  CHECK(after_square("mul.f32 %f4, %f0, %f0; sub.f32 %f2, %f4, %f1;") == kExact);
  CHECK(after_square("mul.f32 %f4, %f0, %f0; sub.f32 %f5, %f3, %f1; sub.f32 %f2, %f4, %f1;") ==
        kExact);
}

TEST_CASE("halves, their pairs and float64 are fused by the same rule") {
  struct Format {
    const char* type;
    const char* registers;
    int bits;
    u64 one_plus_e;
    u64 one_plus_2e;
    u64 e_squared;
  };
  // e is 2^-6 in fp16, 2^-4 in bf16 and 2^-27 in float64.
  for (const Format& f :
       {Format{"f16", "%h", 16, 0x3c10, 0x3c20, 0x0c00},
        Format{"f16x2", "%r", 32, 0x3c103c10, 0x3c203c20, 0x0c000c00},
        Format{"bf16", "%h", 16, 0x3f88, 0x3f90, 0x3b80},
        Format{"bf16x2", "%r", 32, 0x3f883f88, 0x3f903f90, 0x3b803b80},
        Format{"f64", "%d", 64, 0x3ff0000002000000, 0x3ff0000004000000, 0x3c90000000000000}}) {
    CAPTURE(std::string_view(f.type));
    const auto result = [&](const char* rounding, const char* other_user) {
      const std::vector<u32> words = run(fmt::format(R"(
        st.u64 [%data], 0; mov.b{2} {1}0, {3}; mov.b{2} {1}3, {4};
        mul{5}.{0} {1}1, {1}0, {1}0; {6}.{0} {1}4, {1}1, {1}0;
        sub.{0} {1}2, {1}1, {1}3; st.b{2} [%data], {1}2;)",
                                                     f.type, f.registers, f.bits, f.one_plus_e,
                                                     f.one_plus_2e, rounding, other_user));
      return u64{words[1]} << 32 | words[0];
    };
    CHECK(result("", "add") == f.e_squared);
    CHECK(result("", "max") == 0);
    CHECK(result(".rn", "add") == 0);
  }
}

}  // namespace
}  // namespace ptxemu::test
