// Blocks that work together: in a cluster, or through global memory.

#include "gpu/emulator/device.hpp"
#include "tests/gpu/emulator/hopper.hpp"

namespace ptxemu::test {
namespace {

constexpr Shape kPairs{.blocks = 4, .cluster = 2};
constexpr const char* kSync = "barrier.cluster.arrive; barrier.cluster.wait;";
/// %r13 is %r14 in the other block.
constexpr const char* kPeer =
    "xor.b32 %r12, %cluster_ctarank, 1; mapa.shared::cluster.u32 %r13, %r14, %r12;";

TEST_CASE("a block knows its place in its cluster") {
  CHECK(results_of("mad.lo.u32 %r0, %clusterid.x, 10, %cluster_ctarank; mad.lo.u32 %r0, "
                   "%nclusterid.x, 100, %r0;",
                   {1, 6, 3}) == std::vector<u32>{200, 201, 202, 210, 211, 212});
  CHECK(results_of(std::string(kPeer) + "getctarank.shared::cluster.u32 %r0, %r13;", {1, 2, 2}) ==
        std::vector<u32>{1, 0});
}

TEST_CASE("a block uses another's shared memory between two barriers of their cluster") {
  const std::string write = std::string(kPeer) + "st.shared.u32 [%r14], %id;";
  const std::string read = "ld.shared::cluster.u32 %r0, [%r13];";
  CHECK(results_of(write + kSync + read + kSync, kPairs) ==
        expected(128, [](u32 t) { return t ^ 32; }));
  check_trouble(write + kSync + read, "nothing keeps that block from exiting first", kPairs);
  check_trouble(std::string(kSync) + write + read + kSync, "race", kPairs);
  check_trouble(std::string(kPeer) + "st.shared::cluster.u32 [%r13], 1;" + kSync,
                "that the block has started", kPairs);
  check_trouble("mapa.shared::cluster.u32 %r13, %r14, 2;" + read, "in no block of a cluster of 2",
                kPairs);
}

TEST_CASE("a cluster's barrier counts the threads that have not exited") {
  check_trouble("setp.eq.u32 %p0, %cluster_ctarank, 0; @%p0 exit;" + std::string(kSync), "",
                kPairs);
  check_trouble("barrier.cluster.wait;", "the other threads of its cluster", kPairs);
}

TEST_CASE("a multicast lands in each block, even before that block expects it") {
  const std::string multicast =
      "setp.eq.and.u32 %p1, %cluster_ctarank, 1, %p0; @%p1 cp.async.bulk.shared::cluster.global"
      ".mbarrier::complete_tx::bytes.multicast::cluster [s], [%data], 128, [b], 3;";
  CHECK(results_of(barrier_for(1) + kSync + multicast + kSync + expect(128) + wait_for(0) +
                       "ld.shared.u32 %r0, [%r14];",
                   kPairs) == expected(128, [](u32 t) { return t % 32; }));
}

TEST_CASE(
    "copies and stores to another block complete on its mbarrier, which only it may wait for") {
  const std::string start =
      barrier_for(1) + kPeer +
      "mov.u32 %r11, b; mapa.shared::cluster.u32 %r11, %r11, %r12;"
      "st.shared.u32 [%r14+128], %id; st.shared.u32 [%r14], 500; fence.proxy.async;" +
      expect(128) + kSync;
  const std::string end = wait_for(0) + "ld.shared.u32 %r0, [%r14];" + kSync;
  const auto sent = [&](std::string_view opcode, std::string_view rest) {
    return results_of(start +
                          fmt::format("{}.mbarrier::complete_tx::bytes{}, [%r11];", opcode, rest) +
                          end,
                      kPairs)
        .at(3);
  };
  CHECK(sent("st.async.weak.shared::cluster", ".u32 [%r13], %id") == 35);
  CHECK(sent("red.async.relaxed.cluster.shared::cluster", ".add.u32 [%r13], %id") == 535);
  CHECK(sent("@%p0 cp.async.bulk.shared::cluster.shared::cta", " [%r13], [s+128], 128") == 35);
  CHECK(sent("@%p0 cp.reduce.async.bulk.shared::cluster.shared::cta",
             ".max.u32 [%r13], [s+128], 128") == 500);
  check_trouble(start + "mbarrier.test_wait.parity.shared.b64 %p1, [%r11], 0;",
                "of another block is waited for", kPairs);
}

TEST_CASE("one lane is elected, and a warp may arrive at a barrier and then wait there") {
  CHECK(results_of("elect.sync %r0|%p0, -1; selp.u32 %r0, 9, %r0, %p0;") ==
        expected(kLanes, [](u32 t) { return t == 0 ? 9 : 0; }));
  check_trouble(
      "setp.lt.u32 %p0, %id, 32; st.shared.u32 [%r14], 1; bar.arrive 1, 96; @!%p0 exit;"
      "bar.sync 1, 96; ld.shared.u32 %r0, [%r14+128];",
      "", {64});
}

/// The error that a launch on an H100 ends with.
std::string launch_error(std::string_view directives, std::string_view body,
                         const LaunchShape& shape) {
  Device device;
  device.architecture = architecture_named("sm_90a");
  Module& module =
      device.load(fmt::format(".entry k() {} {{ .reg .pred %p; {} }}", directives, body));
  try {
    device.launch({module, "k"}, shape, {});
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("a cluster's shape is refused as the driver refuses it") {
  CHECK(launch_error("", "", {{16, 2}, {}, 0, Dim3{4, 2}}) == "");
  CHECK(mentions(launch_error("", "", {{16}, {}, 0, Dim3{16}}), "more than 8"));
  CHECK(mentions(launch_error("", "", {{6}, {}, 0, Dim3{4}}), "does not divide the grid"));
  CHECK(
      mentions(launch_error(".reqnctapercluster 2, 1, 1", "", {{3}}), "does not divide the grid"));
  CHECK(mentions(launch_error(".reqnctapercluster 2", "", {{4}, {}, 0, Dim3{4}}),
                 "not what the kernel requires"));
}

TEST_CASE("warps cannot take more registers than others give up") {
  const auto with = [](int given_up_to) {
    return launch_error(
        ".maxntid 384 .minnctapersm 1",
        fmt::format("setp.lt.u32 %p, %tid.x, 128; @%p setmaxnreg.dec.sync.aligned.u32 {};"
                    "@!%p setmaxnreg.inc.sync.aligned.u32 240;",
                    given_up_to),
        {{}, {384}});
  };
  CHECK(with(24) == "");
  CHECK(mentions(with(32), "for registers"));
}

/// Waits until word 0, which starts as 0, is at least `value`.
std::string await(std::string_view value) {
  return fmt::format("W: ld.acquire.gpu.u32 %r1, [%data]; setp.lt.u32 %p1, %r1, {}; @%p1 bra W;",
                     value);
}

TEST_CASE("blocks that wait for those before them all end, however few are resident") {
  const std::string body = await("%ctaid.x") +
                           "ld.u32 %r0, [%data+4]; add.u32 %r1, %r0, %r0; st.u32 [%data+4], %r1;"
                           "red.release.gpu.add.u32 [%data], 1;";
  CHECK(results_of(body, {1, 20}) == expected(20, [](u32 block) { return 1U << block; }));
}

TEST_CASE("a barrier across the grid holds only while all of it is resident") {
  const std::string body = "red.release.gpu.add.u32 [%data], 1;" + await("%nctaid.x");
  check_trouble(body, "", {1, 4});
  check_trouble(body, "no room for more blocks", {1, 5});
  check_trouble(await("1"), "for a change at offset 0", {64, 3});
}

TEST_CASE("a whole block may poll through its barrier") {
  const std::string body =
      "setp.eq.u32 %p0, %tid.x, 0; mov.u32 %r1, -1; W: @%p0 ld.acquire.gpu.u32 %r1, [%data];"
      "setp.eq.u32 %p1, %r1, %ctaid.x; bar.red.or.pred %p1, 0, %p1; @!%p1 bra W;"
      "@%p0 red.release.gpu.add.u32 [%data], 1;";
  CHECK(run_watched(body, {64, 7}).words.at(0) == 7);
}

}  // namespace
}  // namespace ptxemu::test
