// Expected values are worked out from the semantics in the PTX manual.

#include <cmath>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

struct AtomicCase {
  const char* form;  // the operation and its type
  u64 before;
  u64 operand;
  u64 after;
  u64 swap = 0;  // the second operand of cas
};

/// Runs each case as atom, and as red if that exists. The bytes above the value must not change.
void check_in(const std::string& space, int width, std::initializer_list<AtomicCase> cases) {
  const u64 above = width == 64 ? 0 : u64{0xa5a5a5a5a5a5a5a5} << width;
  for (const AtomicCase& c : cases) {
    const bool cas = mentions(c.form, "cas");
    const std::string setup = fmt::format(
        ".shared .align 8 .b64 s; .reg .b{0} old, b, c; mov.b{0} b, {1:#x}; mov.b{0} c, {2:#x};"
        "mov.u64 %d1, {3}; st.{4}.b64 [%d1], {5:#x};",
        width, c.operand, c.swap, space == "shared" ? "s" : "%data", space, above | c.before);
    const std::string atom =
        fmt::format("atom.{}.{} old, [%d1], b{};", space, c.form, cas ? ", c" : "");
    const std::string red = fmt::format("red.{}.{} [%d1], b;", space, c.form);
    const std::string load = fmt::format("ld.{}.b64 %d0, [%d1];", space);
    const auto check = [&](const std::string& update, const std::string& then, u64 wanted) {
      Kernel kernel(fmt::format("{}{}{} st.b64 [%data], %d0;", setup, update, then));
      kernel.launch.block = {1};
      const std::vector<u32> words = kernel.run({0, 0});
      INFO(setup, update, then);
      CHECK(fmt::format("{:#x}", u64{words[1]} << 32 | words[0]) == fmt::format("{:#x}", wanted));
    };
    check(atom, load, above | c.after);
    check(atom, fmt::format("cvt.u64.u{} %d0, old;", width), c.before);
    if (!cas && !mentions(c.form, "exch")) check(red, load, above | c.after);
  }
}

void check_atomics(int width, std::initializer_list<AtomicCase> cases) {
  check_in("global", width, cases);
  check_in("shared", width, cases);
}

TEST_CASE("integer atomics wrap, and compare by their type's sign") {
  check_atomics(32, {
                        {"add.u32", 0xffffffff, 2, 1},
                        {"add.s32", 0x7fffffff, 1, 0x80000000},
                        {"min.s32", 0x7fffffff, 0x80000000, 0x80000000},
                        {"min.u32", 0x7fffffff, 0x80000000, 0x7fffffff},
                        {"max.s32", 0xffffffff, 0, 0},
                        {"max.u32", 0xffffffff, 0, 0xffffffff},
                        {"and.b32", 0x80000003, 0xfffffffe, 0x80000002},
                        {"or.b32", 0x80000001, 3, 0x80000003},
                        {"xor.b32", 0x80000001, 0xffffffff, 0x7ffffffe},
                        {"exch.b32", 0xffffffff, 0x80000000, 0x80000000},
                        {"cas.b32", 0xffffffff, 0xffffffff, 7, 7},
                        {"cas.b32", 0x80000000, 0, 0x80000000, 7},
                    });
  check_atomics(64, {
                        {"add.u64", 0xffffffff, 1, 0x100000000},
                        {"add.u64", 0xffffffffffffffff, 1, 0},
                        {"min.s64", 0x80000000, 0x8000000000000000, 0x8000000000000000},
                        {"min.u64", 0x100000000, 0xffffffff, 0xffffffff},
                        {"max.s64", 0xffffffffffffffff, 0x80000000, 0x80000000},
                        {"max.u64", 1, 0x8000000000000000, 0x8000000000000000},
                        {"and.b64", 0x8000000100000001, 0x8000000000000003, 0x8000000000000001},
                        {"or.b64", 0x8000000000000001, 0x100000001, 0x8000000100000001},
                        {"xor.b64", 0xffffffffffffffff, 0x100000000, 0xfffffffeffffffff},
                        {"exch.b64", 0x100000002, 0x8000000000000000, 0x8000000000000000},
                        {"cas.b64", 0x100000005, 5, 0x100000005, 7},
                        {"cas.b64", 0x100000005, 0x100000005, 0x700000000, 0x700000000},
                    });
  check_atomics(16,
                {{"cas.b16", 0xffff, 0xffff, 0x8000, 0x8000}, {"cas.b16", 0x8000, 0, 0x8000, 7}});
}

TEST_CASE("inc and dec count around from zero to their operand") {
  check_atomics(32, {
                        {"inc.u32", 4, 5, 5},
                        {"inc.u32", 5, 5, 0},
                        {"inc.u32", 0x80000000, 5, 0},
                        {"inc.u32", 0x7fffffff, 0xffffffff, 0x80000000},
                        {"inc.u32", 0, 0, 0},
                        {"dec.u32", 0, 5, 5},
                        {"dec.u32", 5, 5, 4},
                        {"dec.u32", 0x80000000, 5, 5},
                        {"dec.u32", 1, 0xffffffff, 0},
                    });
}

TEST_CASE("floating-point atomics round to even, and flush only float32 in global memory") {
  check_atomics(32, {
                        {"add.f32", 0x3f800000, 0x33800000, 0x3f800000},
                        {"add.f32", 0x3f800001, 0x33800000, 0x3f800002},
                        {"add.f32", 0x7f7fffff, 0x73000000, 0x7f800000},
                        {"add.f32", 0x80000000, 0x80000000, 0x80000000},
                        {"add.noftz.f16x2", 0x7bff03ff, 0x4c000001, 0x7c000400},
                        {"add.noftz.f16x2", 0x3c018000, 0x10008000, 0x3c028000},
                        {"add.noftz.bf16x2", 0x7f7f0001, 0x7b000001, 0x7f800002},
                        {"add.noftz.bf16x2", 0x3f80bf80, 0x3b803f80, 0x3f800000},
                    });
  check_in("global", 32,
           {{"add.f32", 0x007fffff, 1, 0}, {"add.f32", 0x00800000, 0x80800001, 0x80000000}});
  check_in(
      "shared", 32,
      {{"add.f32", 0x007fffff, 1, 0x00800000}, {"add.f32", 0x00800000, 0x80800001, 0x80000001}});
  check_atomics(64, {{"add.f64", 1, 1, 2},
                     {"add.f64", 0x3ff0000000000001, 0x3ca0000000000000, 0x3ff0000000000002}});
  check_atomics(16, {{"add.noftz.f16", 0x0400, 0x8401, 0x8001},
                     {"add.noftz.f16", 0xfbff, 0xcc00, 0xfc00},
                     {"add.noftz.bf16", 0x0080, 0x8081, 0x8001},
                     {"add.noftz.bf16", 0x3f81, 0x3b80, 0x3f82}});
  CHECK(std::isnan(std::bit_cast<float>(
      word("st.f32 [%data], 0f7f800000; red.add.f32 [%data], 0fff800000; ld.b32 %r0, [%data];"))));
}

}  // namespace
}  // namespace ptxemu::test
