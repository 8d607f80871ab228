// Expected values are worked out from the semantics in the PTX manual.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("mov keeps every bit") {
  check_all({
      {"mov.f32 %r0, 0fff800001;", 0xff800001},
      {"mov.f32 %r0, 0f80000001;", 0x80000001},
      {"mov.f32 %r0, -0.0;", 0x80000000},
      {"mov.s32 %r0, -2147483648;", 0x80000000},
      {"mov.pred %p0, 2; selp.u32 %r0, 1, 0, %p0;", 1},
  });
  check_all({{"mov.f64 %d0, 0dfff0000000000001;", 0xfff0000000000001},
             {"mov.s64 %d0, -1;", 0xffffffffffffffff},
             {"mov.u64 %d0, 0x80000000;", 0x80000000}},
            true);
}

TEST_CASE("packing puts the first element lowest, and no sign spills into the next") {
  check_all({
      {"mov.b16 %h0, -1; mov.b16 %h1, 2; mov.b32 %r0, {%h0, %h1};", 0x0002ffff},
      {"mov.b32 {_, %h1}, 0x12345678; cvt.u32.u16 %r0, %h1;", 0x1234},
      {"mov.b32 {%h0, _}, 0x1234ffff; cvt.u32.u16 %r0, %h0;", 0xffff},
      {"mov.b64 {%r1, %r0}, 0x1122334455667788;", 0x11223344},
      {"mov.b64 {_, _, %h2, %h3}, 0x8001fffe00000000; mov.b32 %r0, {%h3, %h2};", 0xfffe8001},
      {".reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, 0x80ff017f; mov.b32 %r0, {b3, b2, b1, b0};",
       0x7f01ff80},
      {".reg .b8 b<2>; mov.b16 {b0, b1}, 0x80ff; mov.b16 %h0, {b1, b0}; cvt.u32.u16 %r0, %h0;",
       0xff80},
      {"mov.b64 %d1, 0x8000000000000001; mov.b128 %q0, {%d1, %d1}; mov.b128 {_, _, _, %r0}, %q0;",
       0x80000000},
  });
  check_all(
      {
          {"mov.b32 %r0, -1; mov.b32 %r1, 0; mov.b64 %d0, {%r0, %r1};", 0xffffffff},
          {"mov.b16 %h0, -1; mov.b16 %h1, 0; mov.b64 %d0, {%h0, %h1, %h0, %h1};",
           0x0000ffff0000ffff},
          {"mov.b64 %d1, 1; mov.b64 %d2, -7; mov.b128 %q0, {%d1, %d2}; mov.b128 {%d3, %d0}, %q0;",
           0xfffffffffffffff9},
      },
      true);
}

TEST_CASE("a generic address is in the window of its own space, and converts back") {
  // The digits are for global, shared, local and param.
  const auto spaces = [](const std::string& address) {
    std::string digits;
    for (const char* space : {"global", "shared", "local", "param"}) {
      digits += std::to_string(word(fmt::format(
          ".shared .b8 s[8]; .local .b8 l[8]; {}; isspacep.{} %p0, %d0; selp.u32 %r0, 1, 0, %p0;",
          address, space)));
    }
    return digits;
  };
  CHECK(spaces("cvta.global.u64 %d0, %data") == "1000");
  CHECK(spaces("cvta.shared.u64 %d0, s") == "0100");
  CHECK(spaces("cvta.shared::cta.u64 %d0, s+7") == "0100");
  CHECK(spaces("cvta.local.u64 %d0, l") == "0010");
  CHECK(spaces("cvta.param.u64 %d0, data") == "1001");  // this window lies inside the global one

  for (const char* space : {"shared", "local"}) {
    CHECK(doubleword(fmt::format(".{0} .b8 v[8]; mov.u64 %d1, v; cvta.{0}.u64 %d2, v+7;"
                                 "cvta.to.{0}.u64 %d2, %d2; sub.u64 %d0, %d2, %d1;",
                                 space)) == 7);
  }
  CHECK(doubleword(
            "cvta.to.global.u64 %d1, %data; cvta.global.u64 %d1, %d1; sub.u64 %d0, %d1, %data;") ==
        0);
}

TEST_CASE("isspacep.const is not modelled, as constants lie in global memory") {
  CHECK(mentions(error_of<Unmodelled>("isspacep.const %p0, %data;"), "isspacep.const"));
}

}  // namespace
}  // namespace ptxemu::test
