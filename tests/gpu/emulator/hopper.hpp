// Pieces of PTX for the tests of Hopper's instructions, and a way to run them under the sanitizer.
#pragma once

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {

/// Thread 0, for which %p0 holds, initialises the mbarrier `b` and the block waits for that.
inline std::string barrier_for(int arrivals) {
  return fmt::format(
      ".shared .align 8 .b64 b; setp.eq.u32 %p0, %tid.x, 0;"
      "@%p0 mbarrier.init.shared.b64 [b], {}; bar.sync 0;\n",
      arrivals);
}

inline std::string wait_for(int parity) {
  return fmt::format("{{ W: mbarrier.try_wait.parity.shared.b64 %p7, [b], {}; @!%p7 bra W; }}\n",
                     parity);
}

inline std::string expect(int bytes) {
  return fmt::format("@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [b], {};\n", bytes);
}

/// Thread 0 copies the first words at %data to `s`.
inline std::string load(int bytes) {
  return fmt::format(
      "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [%data], {}, "
      "[b];\n",
      bytes);
}

struct Shape {
  u32 threads = kLanes;
  u32 blocks = 1;
  u32 cluster = 1;
};

struct Outcome {
  std::vector<u32> words;
  std::string trouble;  // every hazard and fault
};

/// As watch() has them, `s` is shared memory at %r15, and %r14 points to the thread's word in it.
/// Word n at %data starts as n. Every schedule must give trouble, or none.
inline Outcome run_watched(const std::string& body, Shape shape = {}) {
  Kernel kernel(
      ".shared .align 1024 .b8 s[8192]; mov.u32 %r15, s; mad.lo.u32 %r14, %tid.x, 4, %r15;\n" +
      body);
  kernel.launch.block = {shape.threads};
  kernel.launch.grid = {shape.blocks};
  kernel.launch.cluster = Dim3{shape.cluster};
  kernel.launch.resident_blocks = 4;
  Outcome first;
  for (u64 seed = 0; seed < 6; ++seed) {
    Observations observations;
    kernel.launch.observations = &observations;
    kernel.launch.settings.schedule_seed = seed;
    kernel.launch.deadline = Clock::now() + std::chrono::seconds(20);
    Outcome outcome;
    try {
      outcome.words = kernel.run(expected(2048, [](u32 n) { return n; }));
    } catch (const Fault& fault) {
      outcome.trouble = fault.what();
    }
    for (const Hazard& hazard : observations.hazards) outcome.trouble += "\n" + hazard.message;
    if (seed == 0) first = outcome;
    if (outcome.trouble.empty() != first.trouble.empty()) return {{}, "only in some schedules"};
    if (seed != 0) first.trouble += outcome.trouble;
  }
  return first;
}

inline void check_trouble(const std::string& body, std::string_view phrase, Shape shape = {}) {
  const std::string trouble = run_watched(body, shape).trouble;
  CAPTURE(body);
  CAPTURE(trouble);
  CHECK((phrase.empty() ? trouble.empty() : mentions(trouble, phrase)));
}

/// What each thread leaves in %r0, if there is no trouble.
inline std::vector<u32> results_of(const std::string& body, Shape shape = {}) {
  const Outcome outcome = run_watched(body + "\nst.global.b32 [%own+4096], %r0;", shape);
  REQUIRE(outcome.trouble == "");
  const auto first = outcome.words.begin() + 1024;
  return {first, first + std::ptrdiff_t{shape.threads} * shape.blocks};
}

}  // namespace ptxemu::test
