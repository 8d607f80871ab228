#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

std::string divergence(const std::string& body, u32 threads = kLanes) {
  return hazard_of(HazardKind::synchronisation, body, threads);
}

std::string garbage(const std::string& body, u32 blocks = 1) {
  return hazard_of(HazardKind::uninitialised, body, kLanes, blocks);
}

TEST_CASE("a block's barrier must be one instruction, unless it is not aligned or has a count") {
  const auto apart = [](int first, const char* barrier) {
    return divergence(
        fmt::format("setp.lt.u32 %p0, %id, {0}; @%p0 bra A; {1}; ret; A: {1};", first, barrier),
        64);
  };
  CHECK(mentions(apart(32, "bar.sync 0"), "wait at another"));
  CHECK(mentions(apart(7, "bar.sync 0"), "wait at another"));
  CHECK(mentions(apart(7, "bar.sync 1, 64"), "wait at another"));
  CHECK(apart(32, "bar.sync 1, 64") == "");
  CHECK(apart(7, "barrier.sync 0") == "");
}

TEST_CASE("threads may return before a barrier or a shuffle, but not go around it") {
  for (const char* meeting :
       {"bar.sync 0", "bar.warp.sync -1", "shfl.sync.idx.b32 %r0, %id, 0, 31, -1"}) {
    const auto skip_to = [&](const char* label) {
      return divergence(fmt::format(R"(
        st.u32 [%own], 1; setp.ge.u32 %p0, %id, 20; @%p0 bra {};
        {}; AFTER: st.u32 [%own], 2; ret;
        OWN_WAY: st.u32 [%own], 3; END:)",
                                    label, meeting));
    };
    CHECK(skip_to("END") == "");
    CHECK(skip_to("OWN_WAY") == "");
    CHECK(mentions(skip_to("AFTER"), "go around it"));
  }
  CHECK(divergence(R"(
    mov.u32 %r1, 0;
    LOOP: st.u32 [%own], %r1; setp.ge.u32 %p0, %r1, %id; @%p0 ret;
    bar.sync 0; add.u32 %r1, %r1, 1; bra LOOP;)") == "");
}

TEST_CASE("a lane must be in its own mask") {
  CHECK(mentions(divergence("vote.sync.any.pred %p0, %p1, 0xffff;"), "leaves it out"));
  CHECK(divergence("setp.lt.u32 %p1, %id, 16; @%p1 vote.sync.any.pred %p0, %p1, 0xffff;") == "");
}

TEST_CASE("a read of what nothing wrote is noted, in each space") {
  CHECK(mentions(garbage("ld.shared.u32 %r0, [%r14];"), "shared memory"));
  CHECK(mentions(garbage("red.shared.add.u32 [%r14], 1;"), "shared memory"));
  CHECK(mentions(garbage("st.shared.u16 [%r14], 0; ld.shared.u32 %r0, [%r14];"), "shared memory"));
  CHECK(garbage("st.shared.u32 [%r14], 0; ld.shared.u16 %r0, [%r14+2];") == "");
  CHECK(mentions(
      garbage(
          "setp.eq.u32 %p0, %block, 0; @%p0 st.shared.u32 [%r14], 0; ld.shared.u32 %r0, [%r14];",
          2),
      "shared memory"));
  CHECK(mentions(garbage(".local .b32 l[2]; st.local.u32 [l], 0; ld.local.u32 %r0, [l+4];"),
                 "local memory"));
  CHECK(garbage(".local .b32 l[2]; st.local.u32 [l], 0; ld.local.u32 %r0, [l];") == "");
  CHECK(mentions(
      garbage("setp.ge.u32 %p0, %id, 16; @%p0 ret; shfl.sync.bfly.b32 %r0, %id, 16, 31, -1;"),
      "lane 16 takes no part"));
}

TEST_CASE("a read of a register that the thread has not written is noted") {
  const std::string low = "setp.lt.u32 %p0, %id, 16;";
  CHECK(mentions(garbage("max.f32 %f0, %f0, %f0;"), "a register"));
  CHECK(mentions(garbage("@%p0 st.u32 [%own], 1;"), "a register"));
  CHECK(mentions(garbage(low + "@%p0 mov.u32 %r0, 1; st.u32 [%own], %r0;"), "a register"));
  CHECK(garbage(low + "@%p0 mov.u32 %r0, 1; @%p0 st.u32 [%own], %r0;") == "");
  CHECK(garbage(low + "@%p0 mov.u32 %r0, 1; @!%p0 mov.u32 %r0, 2; st.u32 [%own], %r0;") == "");
  CHECK(mentions(garbage("setp.eq.u32 %p0, %block, 0; @%p0 mov.u32 %r0, 1; st.u32 [%own], %r0;", 2),
                 "a register"));
}

TEST_CASE("a register holds poison in each block, whatever an earlier block left in it") {
  const auto second_block = [](const char* body, Poison poison, u64 seed) {
    Kernel kernel(fmt::format("setp.eq.u32 %p0, %block, 0; {} st.u32 [%own], %r0;", body));
    kernel.launch.grid = {2};
    kernel.launch.block = {1};
    kernel.launch.settings.poison = poison;
    kernel.launch.settings.schedule_seed = seed;
    return kernel.run({0, 0}).back();
  };
  const char* predicate = "@%p0 setp.ne.u32 %p1, 0, 0; selp.u32 %r0, 1, 0, %p1;";
  for (u64 seed = 0; seed < 32; ++seed) {
    for (const char* body :
         {"@%p0 mov.u32 %r0, 1;", "@!%p0 bra L; mov.u32 %r0, 1; L:",
          "add.u32 %r1, %id, 1; add.u32 %r2, %r1, 1; mov.u32 %r0, %r3; mov.u32 %r3, %r2;",
          "@%p0 mov.u64 %d0, 1; mov.b64 {%r1, %r0}, %d0;"}) {
      CHECK(second_block(body, Poison::nan, seed) == 0xffffffff);
      CHECK(second_block(body, Poison::huge, seed) == 0x7b7b7b7b);
    }
    CHECK(second_block(predicate, Poison::nan, seed) == 1);
    CHECK(second_block(predicate, Poison::huge, seed) == 0);
  }
}

TEST_CASE("fresh memory holds the chosen poison") {
  Kernel kernel(".shared .b32 s; ld.shared.u32 %r0, [s]; st.u32 [%data], %r0;");
  CHECK(kernel.run({0}).front() == 0xffffffff);
  kernel.launch.settings.poison = Poison::huge;
  CHECK(std::bit_cast<float>(kernel.run({0}).front()) == doctest::Approx(1.3058e36).epsilon(1e-4));
}

TEST_CASE("global memory knows which of its bytes were written") {
  GlobalMemory memory;
  const u64 block = memory.allocate(300);
  memory.mark_written(block + 61, 130);
  CHECK(memory.is_written(block + 61, 130));
  CHECK_FALSE(memory.is_written(block + 60, 2));
  CHECK_FALSE(memory.is_written(block + 190, 2));
  memory.forget_writes(block);
  CHECK_FALSE(memory.is_written(block + 100, 1));
}

}  // namespace
}  // namespace ptxemu::test
