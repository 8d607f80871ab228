// Expected values follow from the PTX manual's section on mbarrier.

#include "tests/gpu/emulator/hopper.hpp"

namespace ptxemu::test {
namespace {

constexpr const char* kArrive = "mbarrier.arrive.shared.b64 _, [b];";

/// %r0 is whether the phase with this parity has completed.
std::string test(int parity) {
  return fmt::format("mbarrier.test_wait.parity.shared.b64 %p1, [b], {}; selp.u32 %r0, 1, 0, %p1;",
                     parity);
}

TEST_CASE("a phase completes when its arrivals and its bytes have both come") {
  CHECK(word(barrier_for(2) + test(1)) == 1);
  CHECK(word(barrier_for(2) + kArrive + test(0)) == 0);
  CHECK(word(barrier_for(2) + kArrive + kArrive + test(0)) == 1);
  CHECK(word(barrier_for(2) + kArrive + kArrive + test(1)) == 0);
  CHECK(word(barrier_for(3) + "mbarrier.arrive.shared.b64 _, [b], 3;" + test(0)) == 1);
  const std::string complete = "mbarrier.complete_tx.relaxed.cta.shared.b64 [b], 16;";
  CHECK(word(barrier_for(1) + expect(32) + complete + test(0)) == 0);
  CHECK(word(barrier_for(1) + complete + expect(32) + complete + test(0)) == 1);
  CHECK(word(barrier_for(2) + "mbarrier.arrive_drop.shared.b64 _, [b];" + kArrive + kArrive +
             test(1)) == 1);
}

TEST_CASE("an arrival's state names its phase, and the arrivals that were pending") {
  const std::string arrive = barrier_for(5) + "mbarrier.arrive.noComplete.shared.b64 %d0, [b], 2;";
  const std::string test_state =
      "mbarrier.test_wait.shared.b64 %p1, [b], %d0; selp.u32 %r0, 1, 0, %p1;";
  CHECK(word(arrive + "mbarrier.pending_count.b64 %r0, %d0;") == 5);
  CHECK(word(arrive + test_state) == 0);
  CHECK(word(arrive + "cvta.shared.u64 %d1, b; mbarrier.arrive.b64 _, [%d1], 3;" + test_state) ==
        1);
}

TEST_CASE("an mbarrier orders what its arrivals wrote before what its waiters read") {
  const std::string write = barrier_for(64) + "st.shared.u32 [%r14], %id;" + kArrive;
  const std::string read = "xor.b32 %r1, %r14, 128; ld.shared.u32 %r0, [%r1];";
  CHECK(results_of(write + wait_for(0) + read, {64}) == expected(64, [](u32 t) { return t ^ 32; }));
  check_trouble(write + read, "no barrier", {64});
  check_trouble(write + wait_for(1) + read, "no barrier", {64});
}

TEST_CASE("cp.async lands when the mbarrier that it arrives on is seen to complete") {
  const std::string copy = "cp.async.ca.shared.global [%r14], [%own], 4;";
  const std::string read = "xor.b32 %r1, %r14, 128; ld.shared.u32 %r0, [%r1];";
  const auto swapped = expected(64, [](u32 t) { return t ^ 32; });
  const std::string counted =
      barrier_for(64) + copy + "cp.async.mbarrier.arrive.noinc.shared.b64 [b];";
  const std::string added =
      barrier_for(64) + copy + "cp.async.mbarrier.arrive.shared.b64 [b];" + kArrive;
  CHECK(results_of(counted + wait_for(0) + read, {64}) == swapped);
  CHECK(results_of(added + wait_for(0) + read, {64}) == swapped);
  check_trouble(added + "bar.sync 0;" + read, "before the wait for its cp.async", {64});
}

TEST_CASE("a barrier that is not ready, or not there, is reported") {
  check_trouble(".shared .align 8 .b64 b;" + std::string(kArrive), "before it is initialised");
  check_trouble(barrier_for(32) + "st.shared.u64 [b], 0;" + kArrive, "has been overwritten");
  check_trouble(barrier_for(32) + "mbarrier.inval.shared.b64 [b];" + kArrive,
                "before it is initialised");
  check_trouble(barrier_for(1 << 20), "cannot count");
  check_trouble(barrier_for(0), "");
  check_trouble(
      ".shared .align 8 .b64 b; setp.eq.u32 %p0, %id, 0; @%p0 mbarrier.init.shared.b64 [b], 32;" +
          std::string(kArrive),
      "no barrier orders that after its mbarrier.init");
}

TEST_CASE("a barrier that may be two phases ahead of a waiter is reported") {
  const std::string first = "@%p0 " + std::string(kArrive);
  check_trouble(barrier_for(1) + first + first, "before any thread has seen the last one");
  check_trouble(barrier_for(1) + first + wait_for(0) + "bar.sync 0;" + first, "", {64});
  // Warp 1 may be slow. Where it is, it hangs.
  const std::string trouble =
      run_watched(barrier_for(1) + first + wait_for(0) + first, {64}).trouble;
  CHECK((mentions(trouble, "before a thread has seen this one") || mentions(trouble, "deadlock")));
}

TEST_CASE("a deadlock says who waits for what") {
  check_trouble(barrier_for(33) + kArrive + wait_for(0), "lacks 1 of its 33 arrivals and 0 bytes");
  check_trouble(barrier_for(1) + expect(48) + load(32) + wait_for(0),
                "0 of its 1 arrivals and 16 bytes");
  check_trouble(barrier_for(1) + "@%p0 bra SKIP; bar.sync 3; SKIP:" + wait_for(0), "for barrier 3");
}

TEST_CASE("lanes that wait let another lane of their warp arrive") {
  const std::string body =
      barrier_for(1) + "@%p0 bra LATE;" + wait_for(0) + "bra END; LATE:" + kArrive + "END:";
  check_trouble(body, "");
}

}  // namespace
}  // namespace ptxemu::test
