// Several threads must give the bits and the findings of one.

#include <algorithm>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

constexpr u32 kBlocks = 24;
constexpr u32 kThreads = 64;
constexpr u32 kWords = kBlocks * kThreads;

// Long enough for the other threads to join, and unequal, so that blocks overtake each other.
constexpr const char* kDelay =
    "mad.lo.u32 %r1, %block, 997, 9000; W: sub.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra "
    "W;";

/// The memory afterwards, with the observations or the fault as text.
std::pair<std::vector<u32>, std::string> outcome(const std::string& body, int threads) {
  Kernel kernel(kDelay + body);
  Observations observations;
  kernel.launch.grid = {kBlocks};
  kernel.launch.block = {kThreads};
  kernel.launch.settings.threads = threads;
  kernel.launch.deadline = Clock::now() + std::chrono::seconds(60);
  kernel.launch.observations = &observations;
  try {
    std::vector<u32> words = kernel.run(expected(2 * kWords, [](u32 n) { return n; }));
    return {std::move(words), to_text(observations)};
  } catch (const Fault& fault) {
    return {{}, fault.what() + to_text(observations)};
  }
}

std::pair<std::vector<u32>, std::string> same_on_any_threads(const std::string& body) {
  auto serial = outcome(body, 1);
  for (const int threads : {2, 5}) {
    CAPTURE(threads);
    const auto parallel = outcome(body, threads);
    CHECK(parallel.first == serial.first);
    CHECK(parallel.second == serial.second);
  }
  return serial;
}

TEST_CASE("blocks that share nothing run side by side") {
  const auto [words, text] =
      same_on_any_threads("ld.u32 %r0, [%own+6144]; add.u32 %r0, %r0, 5; st.u32 [%own], %r0;");
  CHECK(words[100] == kWords + 105);
  CHECK(mentions(text, R"("hazards":[])"));
}

TEST_CASE("atomic sums of floats are made in the order of the blocks") {
  const auto [words, text] = same_on_any_threads(
      "cvt.rn.f32.u32 %f0, %id; div.rn.f32 %f0, %f0, 7.0; atom.add.f32 %f1, [%data], %f0;");
  CHECK(std::bit_cast<float>(words[0]) == doctest::Approx(kWords * (kWords - 1) / 14.0));
}

TEST_CASE("an atomic whose result is used waits for its turn") {
  auto [words, text] = same_on_any_threads("atom.inc.u32 %r0, [%data], -1; st.u32 [%own+4], %r0;");
  std::ranges::sort(words.begin() + 1, words.begin() + 1 + kWords);
  CHECK(std::vector(words.begin() + 1, words.begin() + 1 + kWords) ==
        expected(kWords, [](u32 n) { return n; }));
}

TEST_CASE("a block that read what an earlier one writes starts again, and is counted once") {
  const auto [words, text] = same_on_any_threads(
      "setp.ne.u32 %p1, %tid.x, 0; @%p1 ret; ld.u32 %r0, [%data]; add.u32 %r0, %r0, 1;"
      "st.u32 [%data], %r0;");
  CHECK(words[0] == kBlocks);
  CHECK(mentions(text, "two blocks use it"));
}

TEST_CASE("a block sees its own writes") {
  const auto [words, text] =
      same_on_any_threads("st.u32 [%own], 7; ld.u32 %r0, [%own]; st.u32 [%own+6144], %r0;");
  CHECK(std::ranges::count(words, 7) == 2 * kWords);
}

TEST_CASE("deferred writes are ordered by the barriers that stood between them") {
  const std::string twice = "st.u32 [%own], 1; {} xor.b64 %d0, %own, 4; st.u32 [%d0], 2;";
  const auto text = [&](std::string_view between) {
    return same_on_any_threads(fmt::format(fmt::runtime(twice), between)).second;
  };
  CHECK(mentions(text(""), "two lanes use it"));
  CHECK(mentions(text("bar.warp.sync -1;"), R"("hazards":[])"));
  CHECK(mentions(text("bar.sync 0;"), R"("hazards":[])"));
}

TEST_CASE("the first block in turn that faults is the one that is named") {
  const auto [words, text] =
      same_on_any_threads("setp.ge.u32 %p1, %block, 20; @%p1 st.u32 [%own+1000000], 1;");
  CHECK(mentions(text, "out-of-bounds write"));
}

}  // namespace
}  // namespace ptxemu::test
