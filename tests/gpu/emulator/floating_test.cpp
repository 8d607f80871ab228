// Expected values are worked out from IEEE 754 and the PTX manual.

#include <cmath>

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
}

TEST_CASE("float32: overflow and underflow follow the direction of rounding") {
  check_all({
      {"add.rn.f32 %r0, 0f7f7fffff, 0f73000000;", 0x7f800000},  // half an ulp more
      {"add.rn.f32 %r0, 0f7f7fffff, 0f72ffffff;", 0x7f7fffff},
      {"add.rz.f32 %r0, 0f7f7fffff, 0f7f7fffff;", 0x7f7fffff},
      {"add.rm.f32 %r0, 0f3f800000, 0f80000001;", 0x3f7fffff},
      {"sub.rm.f32 %r0, 0fff7fffff, 1.0;", 0xff800000},
      {"sub.rp.f32 %r0, 0fff7fffff, 0f7f7fffff;", 0xff7fffff},
      {"mul.rn.f32 %r0, 0f00000001, 0.5;", 0},
      {"mul.rn.f32 %r0, 0f00000003, 0.5;", 2},
      {"mul.rz.f32 %r0, 0f80000003, 0.5;", 0x80000001},
      {"mul.rp.f32 %r0, 0f00000001, 0f00000001;", 1},
      {"mul.rm.f32 %r0, 0f7f000000, 2.0;", 0x7f7fffff},
      {"fma.rn.f32 %r0, 0f7f000000, 2.0, 0fff000000;", 0x7f000000},  // only the sum must fit
      {"fma.rp.f32 %r0, 0f00000001, 0f00000001, 1.0;", 0x3f800001},
      {"mad.rz.f32 %r0, 0f80000001, 0f00000001, 1.0;", 0x3f7fffff},
      {"mad.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002;", 0x28800000},  // 2^-46
      {"div.rm.f32 %r0, -1.0, 3.0;", 0xbeaaaaab},
      {"div.rp.f32 %r0, -1.0, 3.0;", 0xbeaaaaaa},
      {"div.rn.f32 %r0, 1.0, 0f00000001;", 0x7f800000},
      {"rcp.rn.f32 %r0, 0f7f000000;", 0x00400000},
      {"rcp.rz.f32 %r0, 0f00000001;", 0x7f7fffff},
      {"rcp.rp.f32 %r0, 0f7f7fffff;", 0x00200001},
      {"rcp.rm.f32 %r0, 3.0;", 0x3eaaaaaa},
      {"sqrt.rp.f32 %r0, 2.0;", 0x3fb504f4},
      {"sqrt.rz.f32 %r0, 0f407fffff;", 0x3fffffff},
      {"sqrt.rm.f32 %r0, 0f00000002;", 0x1a800000},
      {"add.rp.f32 %f0, 1.0, 1.0; add.f32 %r0, 1.0, 0f33800000;", 0x3f800000},  // no mode lingers
  });
}

TEST_CASE("float32: the sign of zero") {
  check_all({
      {"add.f32 %r0, 0f80000000, 0f80000000;", 0x80000000},
      {"add.f32 %r0, 0f80000000, 0f00000000;", 0},
      {"sub.f32 %r0, 0f80000000, 0f00000000;", 0x80000000},
      {"sub.rn.f32 %r0, 1.0, 1.0;", 0},
      {"sub.rm.f32 %r0, 1.0, 1.0;", 0x80000000},
      {"mul.f32 %r0, 0f00000000, -1.0;", 0x80000000},
      {"fma.rn.f32 %r0, 0f00000000, -1.0, 0f00000000;", 0},
      {"fma.rn.f32 %r0, 0f80000001, 0f00000001, 0f00000000;", 0x80000000},
      {"div.rn.f32 %r0, 1.0, 0fff800000;", 0x80000000},
      {"div.rz.f32 %r0, 1.0, 0f80000000;", 0xff800000},
      {"sqrt.rn.f32 %r0, 0f80000000;", 0x80000000},
      {"neg.f32 %r0, 0f00000000;", 0x80000000},
      {"abs.f32 %r0, 0f80000000;", 0},
      {"copysign.f32 %r0, 0f80000000, 0f7f800000;", 0xff800000},
      {"copysign.f32 %r0, 0fffc00000, 0f00000001;", 0x80000001},
      {"min.f32 %r0, 0f80000000, 0f00000000;", 0x80000000},
      {"max.NaN.f32 %r0, 0f00000000, 0f80000000;", 0},
  });
}

TEST_CASE("float32: .ftz flushes operands and results, and .sat clamps") {
  check_all({
      {"add.f32 %r0, 0f007fffff, 0f00000001;", 0x00800000},
      {"add.ftz.f32 %r0, 0f007fffff, 0f00000001;", 0},
      {"add.rp.ftz.f32 %r0, 1.0, 0f00000001;", 0x3f800000},
      {"sub.ftz.f32 %r0, 0f00800000, 0f00800001;", 0x80000000},
      {"fma.rn.ftz.f32 %r0, 0f00800000, 1.0, 0f00000001;", 0x00800000},
      {"mad.rn.ftz.f32 %r0, 0f00800000, 0.5, 0f00800000;", 0x00c00000},  // but not the product
      {"div.rn.ftz.f32 %r0, 0f00800000, 0f80400000;", 0xff800000},
      {"rcp.rn.ftz.f32 %r0, 0fff000000;", 0x80000000},
      {"sqrt.rn.ftz.f32 %r0, 0f80000001;", 0x80000000},
      {"neg.f32 %r0, 0f00000001;", 0x80000001},
      {"neg.ftz.f32 %r0, 0f00000001;", 0x80000000},
      {"abs.ftz.f32 %r0, 0f807fffff;", 0},
      {"min.ftz.f32 %r0, 0f00000000, 0f80000001;", 0x80000000},
      {"max.f32 %r0, 0f00000000, 0f00000001;", 1},
      {"max.ftz.f32 %r0, 0f7fc00000, 0f00000001;", 0},
      {"sub.sat.f32 %r0, 0.5, 1.0;", 0},
      {"sub.rz.sat.f32 %r0, 1.0, 0f00000001;", 0x3f7fffff},
      {"mul.sat.f32 %r0, 0f7f800000, 0.0;", 0},
      {"mul.sat.f32 %r0, 0f00000001, 1.0;", 1},
      {"mul.ftz.sat.f32 %r0, 0f00800000, 0.5;", 0},
      {"fma.rn.sat.f32 %r0, 0f7f7fffff, 2.0, 0.0;", 0x3f800000},
      {"mad.rn.sat.f32 %r0, 1.0, 1.0, 0fff800000;", 0},
  });
}

TEST_CASE("float64 arithmetic") {
  check_all(
      {
          {"add.rn.f64 %d0, 1.0, 0d3ca0000000000000;", 0x3ff0000000000000},  // 2^-53
          {"add.rp.f64 %d0, 1.0, 0d0000000000000001;", 0x3ff0000000000001},
          {"add.f64 %d0, 0d7fefffffffffffff, 0d7fefffffffffffff;", 0x7ff0000000000000},
          {"sub.rz.f64 %d0, 1.0, 0d0000000000000001;", 0x3fefffffffffffff},
          {"sub.rm.f64 %d0, 1.0, 1.0;", 0x8000000000000000},
          {"mul.f64 %d0, 0d8000000000000003, 0.5;", 0x8000000000000002},
          {"mul.rz.f64 %d0, 1e300, 1e300;", 0x7fefffffffffffff},
          {"fma.rn.f64 %d0, 0d3ff0000000000001, 0d3ff0000000000001, 0dbff0000000000002;",
           0x3970000000000000},
          {"mad.rm.f64 %d0, 1e-300, -1e-300, 0.0;", 0x8000000000000001},
          {"div.rp.f64 %d0, 1.0, 3.0;", 0x3fd5555555555556},
          {"div.rn.f64 %d0, -1.0, 0.0;", 0xfff0000000000000},
          {"rcp.rn.f64 %d0, 0d4008000000000000;", 0x3fd5555555555555},
          {"rcp.rm.f64 %d0, -3.0;", 0xbfd5555555555556},
          {"rcp.rn.f64 %d0, 0d7fe0000000000000;", 0x0008000000000000},
          {"sqrt.rn.f64 %d0, 2.0;", 0x3ff6a09e667f3bcd},
          {"sqrt.rz.f64 %d0, 2.0;", 0x3ff6a09e667f3bcc},
          {"sqrt.rn.f64 %d0, 0d0000000000000001;", 0x1e60000000000000},
          {"neg.f64 %d0, 0.0;", 0x8000000000000000},
          {"abs.f64 %d0, 0d8000000000000001;", 1},
          {"abs.f64 %d0, 0dfff8000000000001;", 0xfff8000000000001},  // a NaN passes unchanged
          {"copysign.f64 %d0, 0d8000000000000000, 0d0000000000000001;", 0x8000000000000001},
          {"min.f64 %d0, 0.0, 0d8000000000000000;", 0x8000000000000000},
          {"max.f64 %d0, 0d8000000000000000, 0.0;", 0},
          {"min.f64 %d0, 0dfff8000000000000, 0d7ff0000000000000;", 0x7ff0000000000000},
          {"max.f64 %d0, 0dfff0000000000000, 0d7ff0000000000001;", 0xfff0000000000000},
      },
      true);
}

TEST_CASE("what gives a NaN") {
  for (const std::string ptx :
       {"add.f32 %r0, 0f7f800000, 0fff800000;", "sub.rz.f32 %r0, 0f7f800000, 0f7f800000;",
        "mul.ftz.f32 %r0, 0f7f800000, 0f00000001;", "fma.rn.f32 %r0, 0f7f800000, 0.0, 1.0;",
        "div.rn.f32 %r0, 0.0, 0.0;", "rcp.rn.f32 %r0, 0f7f800001;", "sqrt.rn.f32 %r0, 0f80000001;",
        "neg.f32 %r0, 0f7fc00000;", "abs.ftz.f32 %r0, 0fff800001;",
        "min.f32 %r0, 0f7fc00000, 0fffc00000;", "min.NaN.f32 %r0, 0f7fc00000, 0fff800000;"}) {
    CAPTURE(ptx);
    CHECK(std::isnan(std::bit_cast<float>(word("mov.b32 %r0, 0;" + ptx))));
  }
  for (const std::string ptx :
       {"mul.f64 %d0, 0d7ff0000000000000, 0.0;", "div.rn.f64 %d0, 0.0, 0.0;",
        "sqrt.rn.f64 %d0, -1.0;", "rsqrt.approx.f64 %d0, -1.0;"}) {
    CAPTURE(ptx);
    CHECK(std::isnan(std::bit_cast<double>(doubleword("mov.b64 %d0, 0;" + ptx))));
  }
}

TEST_CASE("min.NaN and max.NaN give one and the same NaN, whichever they are given") {
  const u32 canonical = word("min.NaN.f32 %r0, 0f7fc00000, 1.0;");
  CHECK(word("min.NaN.f32 %r0, 1.0, 0fff800001;") == canonical);
  CHECK(word("max.NaN.f32 %r0, 0fffc12345, 0f7f800000;") == canonical);
  CHECK(word("max.ftz.NaN.f32 %r0, 0f7f800002, 0fffffffff;") == canonical);
}

}  // namespace
}  // namespace ptxemu::test
