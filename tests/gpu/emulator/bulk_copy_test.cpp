// Expected values follow from the PTX manual and cuda.h. hopper_witness.cu has the swizzles.

#include "gpu/emulator/async/tensor_map.hpp"
#include "tests/gpu/emulator/hopper.hpp"

namespace ptxemu::test {
namespace {

constexpr const char* kRead = "ld.shared.u32 %r0, [%r14];";
constexpr const char* kFence = "fence.proxy.async.shared::cta;";
constexpr const char* kStore =
    "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%data+512], [s], 128; "
    "cp.async.bulk.commit_group;";

/// Each thread puts 1,000 more than its number in `s`.
std::string fill(std::string_view fence = kFence) {
  return fmt::format(
      "setp.eq.u32 %p0, %tid.x, 0; add.u32 %r1, %tid.x, 1000; st.shared.u32 [%r14], %r1; {} "
      "bar.sync 0;",
      fence);
}

/// A map at %d7, of the words at %data as 3 rows of 6 that are 8 apart. Its box is 4 rows of 8.
std::string map_of_words(std::string_view fences =
                             "fence.proxy.tensormap::generic.release.gpu;"
                             "fence.proxy.tensormap::generic.acquire.gpu [%d7], 128;") {
  std::string text =
      "add.u64 %d7, %data, 2048; mov.u32 %r1, 0; st.global.u32 [%own+2048], %r1; bar.sync 0;"
      "setp.eq.u32 %p0, %tid.x, 0;";
  for (const char* edit :
       {"global_address.global.b1024.b64 [%d7], %data", "rank.global.b1024.b32 [%d7], 1",
        "elemtype.global.b1024.b32 [%d7], 2", "global_dim.global.b1024.b32 [%d7], 0, 6",
        "global_dim.global.b1024.b32 [%d7], 1, 3", "global_stride.global.b1024.b64 [%d7], 0, 32",
        "box_dim.global.b1024.b32 [%d7], 0, 8", "box_dim.global.b1024.b32 [%d7], 1, 4",
        "element_stride.global.b1024.b32 [%d7], 0, 1",
        "element_stride.global.b1024.b32 [%d7], 1, 1"}) {
    text += fmt::format("@%p0 tensormap.replace.tile.{};", edit);
  }
  return text + std::string(fences);
}

std::string load_box(int x, int y, int offset = 0) {
  return barrier_for(1) + expect(128) +
         fmt::format(
             "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
             " [s+{}], [%d7, {{{}, {}}}], [b];",
             offset, x, y) +
         wait_for(0);
}

TEST_CASE("a load lands at the wait for its mbarrier, and not before") {
  const std::string start = barrier_for(1) + expect(128) + load(128);
  CHECK(results_of(start + wait_for(0) + kRead) == expected(kLanes, [](u32 t) { return t; }));
  const Outcome early =
      run_watched(start + "bar.sync 0;" + kRead + wait_for(0) + "st.u32 [%own+4096], %r0;");
  CHECK(mentions(early.trouble, "before the mbarrier of a bulk copy is seen to complete"));
  CHECK(early.words.at(1024 + 5) == 0xffffffff);
  // That another warp has waited is not enough.
  check_trouble(start + "setp.ge.u32 %p1, %id, 32; @%p1 bra ON;" + wait_for(0) +
                    "ON: ld.shared.u32 %r0, [s];",
                "race", {64});
}

TEST_CASE("a load must bring the bytes that are expected, and be waited for") {
  check_trouble(barrier_for(1) + expect(112) + load(128) + wait_for(0),
                "expects 112 bytes, and its copies bring 128");
  check_trouble(barrier_for(1) + expect(128) + load(128), "exits while a bulk copy");
  check_trouble(barrier_for(1) + load(24), "no multiple of 16");
  check_trouble(barrier_for(1) + load(8208), "out-of-bounds");
}

TEST_CASE("a load needs a proxy fence after the reads of what it overwrites") {
  const std::string first = barrier_for(1) + expect(128) + load(128) + wait_for(0) + kRead;
  const std::string second = expect(128) + load(128) + wait_for(1);
  check_trouble(first + kFence + "bar.sync 0;" + second, "");
  check_trouble(first + "bar.sync 0;" + kFence + second, "");
  check_trouble(first + "bar.sync 0;" + second,
                "overwrites what a thread has read, with no fence.proxy.async");
  check_trouble(first + "fence.proxy.async.global; bar.sync 0;" + second, "no fence.proxy.async");
  const std::string after_store = barrier_for(1) + "st.global.u32 [%own], 7;";
  check_trouble(after_store + "bar.sync 0;" + expect(128) + load(128) + wait_for(0),
                "no fence.proxy.async");
  check_trouble(
      after_store + "fence.proxy.async; bar.sync 0;" + expect(128) + load(128) + wait_for(0), "");
}

TEST_CASE("a store reads at the wait that covers it, and writes at a whole wait or at the end") {
  const std::string read_only = fill() + kStore + "cp.async.bulk.wait_group.read 0; bar.sync 0;";
  const Outcome outcome = run_watched(read_only + "st.shared.u32 [%r14], 0;");
  CHECK(outcome.trouble == "");
  CHECK(outcome.words.at(128 + 31) == 1031);
  CHECK(outcome.words.at(128 + 32) == 128 + 32);

  const std::string look = "ld.global.u32 %r0, [%own+512];";
  check_trouble(read_only + look, "race");
  CHECK(results_of(fill() + kStore + "cp.async.bulk.wait_group 0; bar.sync 0;" + look).at(3) ==
        1003);

  const Outcome late = run_watched(fill() + kStore +
                                   "cp.async.bulk.wait_group.read 1; bar.sync 0;"
                                   "st.shared.u32 [%r14], 5; cp.async.bulk.wait_group 0;");
  CHECK(mentions(late.trouble, "the source of a bulk store is overwritten"));
  CHECK(late.words.at(128) == 5);
  check_trouble(fill() + kStore, "exits while a bulk copy");
  check_trouble(fill("") + kStore + "cp.async.bulk.wait_group 0;",
                "write is followed by a bulk copy or a wgmma");
}

TEST_CASE("every lane may start the same store, and reductions of two blocks add up") {
  const std::string wait = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;";
  check_trouble(fill() + "cp.async.bulk.global.shared::cta.bulk_group [%data], [s], 128;" + wait,
                "");
  const Outcome sums = run_watched(
      fill() +
          "@%p0 cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%data], [s], 128;" +
          wait,
      {.blocks = 2});
  CHECK(sums.trouble == "");
  CHECK(sums.words.at(7) == 7 + 2 * 1007);
}

TEST_CASE("a box is loaded with zeros outside its tensor, and stored without them") {
  CHECK(results_of(map_of_words() + load_box(0, -1) + kRead) ==
        expected(kLanes, [](u32 t) { return t < 8 || t % 8 >= 6 ? 0 : t - 8; }));
  CHECK(results_of(map_of_words() + load_box(-4, 2) + kRead) ==
        expected(kLanes, [](u32 t) { return t >= 4 && t < 8 ? 12 + t : 0; }));
  const auto store_at = [](int y) {
    return map_of_words() + fill() +
           fmt::format(
               "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d7, {{0, {}}}], [s];",
               y) +
           "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
  };
  Outcome stored = run_watched(store_at(1));
  CHECK(stored.trouble == "");
  stored.words.resize(40);
  CHECK(stored.words ==
        expected(40, [](u32 n) { return n >= 8 && n < 24 && n % 8 < 6 ? 992 + n : n; }));
  check_trouble(store_at(-1), "negative coordinate");
}

TEST_CASE("a copy with a map that is misused is reported") {
  check_trouble(map_of_words("") + load_box(0, 0), "no fence.proxy.tensormap that releases it");
  check_trouble(map_of_words("fence.proxy.tensormap::generic.release.gpu;") + load_box(0, 0),
                "that acquires it");
  check_trouble(map_of_words() + load_box(1, 0), "no multiple of 16");
  check_trouble(map_of_words() + load_box(0, 0, 64), "must be a multiple of 128");
  check_trouble("add.u64 %d7, %data, 4096;" + load_box(0, 0), "tensor map");
}

TEST_CASE("the driver refuses what cuda.h says that it refuses") {
  const TensorMapRequest good{6, 4096, {64, 100}, {128}, {64, 8}, {1, 1}, 0, 3, 1};
  const auto refusal = [&](const auto& change) -> std::string {
    TensorMapRequest request = good;
    change(request);
    try {
      encode(request);
    } catch (const Refused& refused) {
      return refused.what();
    }
    return "";
  };
  using Request = TensorMapRequest&;
  CHECK(refusal([](Request r) { r.strides = {0}; }) == "");
  CHECK(refusal([](Request r) { r.sizes[1] = 1ULL << 32; }) == "");
  CHECK(mentions(refusal([](Request r) { r.sizes[1] = (1ULL << 32) + 1; }), "over 2^32"));
  CHECK(mentions(refusal([](Request r) { r.sizes[1] = 0; }), "sizes is 0"));
  CHECK(mentions(refusal([](Request r) { r.address += 8; }), "address"));
  CHECK(mentions(refusal([](Request r) { r.strides = {136}; }), "stride of 136"));
  CHECK(mentions(refusal([](Request r) { r.strides = {1ULL << 40}; }), "stride"));
  CHECK(mentions(refusal([](Request r) { r.box[1] = 257; }), "side of the box"));
  CHECK(mentions(refusal([](Request r) { r.box[0] = 12; }), "24 bytes"));
  CHECK(mentions(refusal([](Request r) { r.swizzle = 2; }), "swizzle only 64"));
  CHECK(mentions(refusal([](Request r) { r.steps[1] = 9; }), "element stride"));
  CHECK(mentions(refusal([](Request r) { r.type = 1; }), "integers with NaN"));
  CHECK(mentions(refusal([](Request r) { r.sizes.resize(6, 1); }), "rank"));
}

TEST_CASE("a box takes every so many rows") {
  const TensorMap map = encode({2, 4096, {4, 10}, {64}, {4, 7}, {1, 3}});
  const std::vector<Piece> pieces = map.box_at(std::array{0, 5});
  REQUIRE(pieces.size() == 3);
  CHECK(pieces[1].address == 4096 + 8 * 64);
  CHECK(pieces[1].bytes == 16);
  CHECK(pieces[2].bytes == 0);
}

}  // namespace
}  // namespace ptxemu::test
