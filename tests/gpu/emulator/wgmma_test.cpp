// When a product reads and writes. hopper_witness.cu has its layouts, and tensor_core_test.cpp its
// sums.

#include "tests/gpu/emulator/hopper.hpp"

namespace ptxemu::test {
namespace {

constexpr Shape kWarpgroup{128};
constexpr const char* kFence = "wgmma.fence.sync.aligned;";
constexpr const char* kCommit = "wgmma.commit_group.sync.aligned;";
constexpr const char* kWait = "wgmma.wait_group.sync.aligned 0;";
constexpr const char* kUse = "add.rn.f32 %r0, %f0, 0f00000000;";

/// The first 512 bytes of `s` are 2 in fp16, %r1 is 1, D is 5, and %d0 describes those bytes.
std::string operands(std::string_view fence = "fence.proxy.async.shared::cta;") {
  return fmt::format(
      "st.shared.u32 [%r14], 0x40004000; {} bar.sync 0; mov.b64 %d0, 0x80000; mov.b32 %r1, "
      "0x3c003c00;"
      "mov.f32 %f0, 5.0; mov.f32 %f1, 5.0; mov.f32 %f2, 5.0; mov.f32 %f3, 5.0;",
      fence);
}

/// It adds 32.
std::string product(std::string_view adds_and_signs = "1, 1, 1") {
  return fmt::format(
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%f0, %f1, %f2, %f3}},"
      "{{%r1, %r1, %r1, %r1}}, %d0, {}, 0;",
      adds_and_signs);
}

std::string started() {
  return operands() + kFence + product() + kCommit;
}

float result_of(const std::string& body) {
  return std::bit_cast<float>(results_of(body + kUse, kWarpgroup).at(77));
}

TEST_CASE("a product adds to D or replaces it, with the signs that it is given") {
  const auto of = [](const std::string& products) {
    return result_of(operands() + kFence + products + kCommit + kWait);
  };
  CHECK(of(product()) == 37);
  CHECK(of(product() + product()) == 69);
  CHECK(of(product("0, 1, 1")) == 32);
  CHECK(of(product("1, -1, 1")) == -27);
  CHECK(of(product("1, -1, -1")) == 37);
  CHECK(result_of(operands() + "mov.f32 %f0, 0f7fffffff;" + kFence + product("0, 1, 1") + kCommit +
                  kWait) == 32);
}

TEST_CASE("D is stale until the wait that covers its product, though it may be copied") {
  const Outcome early = run_watched(
      started() + "wgmma.wait_group.sync.aligned 1;" + kUse + "st.u32 [%own], %r0;", kWarpgroup);
  CHECK(mentions(early.trouble, "read before the wait for that product"));
  CHECK(early.words.at(0) == bits(5));
  check_trouble(operands() + kFence + product() + kWait + kUse, "read before the wait", kWarpgroup);
  CHECK(result_of(started() + kCommit + "wgmma.wait_group.sync.aligned 1;") == 37);
  CHECK(result_of(started() + "mov.f32 %f4, %f0;" + kWait + "mov.f32 %f0, %f4;") == 37);
  check_trouble(started() + "mov.f32 %f4, %f0; add.f32 %f5, %f4, %f4;" + kWait,
                "read before the wait", kWarpgroup);
  check_trouble(started() + "add.u32 %r1, %r1, 1;" + kWait, "written before the wait", kWarpgroup);
}

TEST_CASE("registers need a wgmma.fence before a product takes them") {
  const std::string end = product() + kCommit + kWait;
  check_trouble(operands() + end, "first wgmma", kWarpgroup);
  check_trouble(operands() + kFence + "add.f32 %f2, %f2, %f2;" + end, "no wgmma.fence between",
                kWarpgroup);
  check_trouble(operands() + kFence + "add.u32 %r1, %r1, 1;" + end, "no wgmma.fence between",
                kWarpgroup);
  check_trouble(operands() + kFence + "{.reg .b16 h; mov.b16 h, 0; mov.b32 %r1, {h, h};}" + end,
                "no wgmma.fence between", kWarpgroup);
  check_trouble(started() + kWait + kUse + end, "no wgmma.fence between", kWarpgroup);
  check_trouble(started() + kWait + end, "", kWarpgroup);
}

TEST_CASE("P reaches a product through shared memory only after a proxy fence") {
  const std::string from_shared =
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, %d0, %d0, 1, 1, 1, "
      "0, 0;";
  CHECK(result_of(operands() + kFence + from_shared + kCommit + kWait) == 69);
  check_trouble(operands("") + kFence + from_shared + kCommit + kWait, "no fence.proxy.async",
                kWarpgroup);
}

TEST_CASE("one thread's wait frees the operands of all four warps, and a barrier does not") {
  const std::string overwrite = "setp.eq.u32 %p0, %id, 40; @%p0 st.shared.u32 [s], 0;";
  CHECK(result_of(started() + kWait + overwrite) == 37);
  const Outcome late = run_watched(
      started() + "bar.sync 0;" + overwrite + "bar.sync 0;" + kWait + kUse + "st.u32 [%own], %r0;",
      kWarpgroup);
  CHECK(mentions(late.trouble, "an operand of a wgmma is overwritten before the wait"));
  CHECK(late.words.at(0) == bits(33));
}

TEST_CASE("the four warps must all start the same product") {
  const std::string last_warp = operands() + kFence + "setp.ge.u32 %p1, %id, 96;";
  check_trouble(last_warp + "@%p1 add.u64 %d0, %d0, 1;" + product() + kCommit + kWait,
                "differ in the shape or the descriptors", kWarpgroup);
  check_trouble(last_warp + "@%p1 exit;" + product() + kCommit + kWait,
                "the other warps of its warpgroup", kWarpgroup);
  check_trouble(started(), "needs four warps", {96});
  check_trouble(operands() + "add.u64 %d0, %d0, 512;" + kFence + product(), "out-of-bounds operand",
                kWarpgroup);
}

TEST_CASE("stmatrix is ldmatrix reversed") {
  const std::string rows = "mad.lo.u32 %r2, %id, 16, %r15; mov.u32 %r1, %id;";
  CHECK(results_of(rows + "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r2], {0, %r1}; bar.sync 0; "
                          "ld.shared.u32 %r0, [%r14+128];") ==
        expected(kLanes, [](u32 t) { return t; }));
  // Element (i, j) is the low half of lane 4i + j / 2 if j is even, and otherwise 0.
  CHECK(results_of(rows + "stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r2], {%r1}; bar.sync "
                          "0; ld.shared.u32 %r0, [%r14];") == expected(kLanes, [](u32 t) {
          return t / 4 % 2 == 1 ? 0 : (t % 4 * 8 + t / 8) * 0x10001 + 0x40000;
        }));
}

TEST_CASE("Blackwell's instructions are refused by name") {
  CHECK(mentions(error_of<Unmodelled>("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r1];"),
                 "tcgen05.ld.sync.aligned.32x32b.x1.b32 (Blackwell's)"));
}

}  // namespace
}  // namespace ptxemu::test
