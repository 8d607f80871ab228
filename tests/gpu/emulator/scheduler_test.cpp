#include <set>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("lanes leave a loop at different times, and meet again") {
  CHECK(each_thread(R"(
    mov.u32 %r1, 0; mov.u32 %r2, 0;
    LOOP: setp.ge.u32 %p0, %r2, %id; @%p0 bra DONE;
    add.u32 %r2, %r2, 1; add.u32 %r1, %r1, %r2; bra LOOP;
    DONE: activemask.b32 %r3; add.u32 %r0, %r1, %r3;)") ==
        expected(kLanes, [](u32 t) { return t * (t + 1) / 2 + kAllLanes; }));
}

TEST_CASE("a shuffle waits for lanes that took a detour through later code") {
  CHECK(each_thread(R"(
    mov.u32 %r1, %id; setp.lt.u32 %p0, %id, 5; @%p0 bra DETOUR;
    BACK: shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra END;
    DETOUR: add.u32 %r1, %r1, 100; bra BACK;
    END:)") == expected(kLanes, [](u32 t) { return (t ^ 16) + ((t ^ 16) < 5 ? 100 : 0); }));
}

TEST_CASE("shuffles keep to their segments") {
  // 0x181f and 0x1800 are what a width of 8 compiles to.
  CHECK(each_thread("shfl.sync.down.b32 %r0, %id, 3, 0x181f, -1;") ==
        expected(kLanes, [](u32 t) { return t % 8 < 5 ? t + 3 : t; }));
  CHECK(each_thread("shfl.sync.up.b32 %r1|%p0, %id, 3, 0x1800, -1; selp.u32 %r0, %r1, 99, %p0;") ==
        expected(kLanes, [](u32 t) { return t % 8 >= 3 ? t - 3 : 99; }));
  CHECK(each_thread("shfl.sync.idx.b32 %r0, %id, 10, 0x181f, -1;") ==
        expected(kLanes, [](u32 t) { return t / 8 * 8 + 2; }));
}

TEST_CASE("votes and reductions count their members only") {
  const std::string halves = "setp.lt.u32 %p1, %id, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p1;";
  CHECK(each_thread(halves + "setp.gt.u32 %p0, %id, 13; vote.sync.ballot.b32 %r0, %p0, %r1;") ==
        expected(kLanes, [](u32 t) { return t < 16 ? 0xc000 : 0xffff0000; }));
  CHECK(each_thread(halves + "redux.sync.add.u32 %r0, %id, %r1;") ==
        expected(kLanes, [](u32 t) { return t < 16 ? 120 : 376; }));
}

TEST_CASE("a barrier orders warps, and does not wait for threads that have exited") {
  CHECK(each_thread(R"(
    .shared .b32 s[100];
    setp.ge.u32 %p0, %id, 70; @%p0 ret;
    mov.u32 %r1, s; mad.lo.u32 %r2, %id, 4, %r1; st.shared.u32 [%r2], %id;
    bar.sync 0;
    mad.lo.s32 %r2, %id, -4, %r1; ld.shared.u32 %r3, [%r2+276];
    setp.lt.u32 %p1, %id, 40; bar.red.popc.u32 %r4, 0, %p1;
    add.u32 %r0, %r3, %r4;)",
                    100) == expected(100, [](u32 t) { return t < 70 ? 69 - t + 40 : 0; }));
}

TEST_CASE("a named barrier joins a producer and a consumer") {
  CHECK(each_thread(R"(
    .shared .b32 s; mov.u32 %r0, 0;
    setp.ge.u32 %p0, %id, 64; @%p0 bra END;
    setp.ge.u32 %p0, %id, 32; @%p0 bra CONSUME;
    st.shared.u32 [s], 7; bar.arrive 1, 64; bra END;
    CONSUME: bar.sync 1, 64; ld.shared.u32 %r0, [s];
    END: bar.sync 0;)",
                    96) == expected(96, [](u32 t) { return t / 32 == 1 ? 7 : 0; }));
}

TEST_CASE("__syncwarp joins lanes that wait at different instructions") {
  CHECK(each_thread(R"(
    .shared .b32 s; setp.eq.u32 %p0, %id, 9; @%p0 bra WRITE;
    bar.warp.sync -1; ld.shared.u32 %r0, [s]; bra END;
    WRITE: st.shared.u32 [s], 5; mov.u32 %r0, 5; bar.warp.sync -1;
    END:)") == std::vector<u32>(kLanes, 5));
}

TEST_CASE("a thread may spin on a flag that another lane or warp sets") {
  for (const u32 threads : {32, 64}) {
    CHECK(each_thread(fmt::format(R"(
      .shared .b32 flag; setp.eq.u32 %p0, %id, {}; @%p0 bra SET;
      SPIN: ld.volatile.shared.u32 %r0, [flag]; setp.ne.u32 %p1, %r0, 1; @%p1 bra SPIN; bra END;
      SET: mov.u32 %r0, 1; st.volatile.shared.u32 [flag], 1;
      END:)",
                                  threads - 1),
                      threads) == std::vector<u32>(threads, 1));
  }
}

TEST_CASE("calls have their own registers and labels, and may be divergent") {
  const std::string twice = R"(
    .func (.param .b32 result) twice_if_odd(.param .b32 x) {
      .reg .b32 %r<2>; .reg .pred %p0;
      ld.param.b32 %r0, [x]; st.param.b32 [result], %r0;
      and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 0; @%p0 ret;
      END: add.u32 %r0, %r0, %r0; st.param.b32 [result], %r0; ret;
    })";
  CHECK(each_thread(R"(
    mov.u32 %r0, 0; setp.lt.u32 %p0, %id, 20; @!%p0 bra END;
    { .param .b32 a; .param .b32 b; st.param.b32 [a], %id;
      call.uni (b), twice_if_odd, (a); ld.param.b32 %r0, [b]; }
    END:)",
                    kLanes,
                    twice) == expected(kLanes, [](u32 t) { return t < 20 ? t << (t % 2) : 0; }));
}

TEST_CASE("an indexed branch") {
  CHECK(each_thread(R"(
    and.b32 %r1, %id, 1; LIST: .branchtargets A, B; brx.idx %r1, LIST;
    A: mov.u32 %r0, 10; bra END; B: mov.u32 %r0, 20; END:)") ==
        expected(kLanes, [](u32 t) { return t % 2 == 0 ? 10 : 20; }));
}

TEST_CASE("a deadlock, a trap and an endless loop each end the launch") {
  CHECK(mentions(error_of<Fault>("shr.u32 %r1, %id, 5; bar.sync %r1;", 64), "deadlock"));
  CHECK(mentions(error_of<Fault>(R"(
    setp.lt.u32 %p0, %id, 7; @%p0 bar.sync 0; @!%p0 shfl.sync.idx.b32 %r0, %id, 0, 31, -1;)"),
                 "deadlock"));
  CHECK(mentions(error_of<Fault>("trap;"), "trapped"));
  CHECK(mentions(error_of<Fault>("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %id;", 20),
                 "only 20 threads"));

  Kernel endless("AGAIN: bar.sync 0; bra AGAIN;");
  endless.launch.deadline = Clock::now() + std::chrono::milliseconds(20);
  CHECK_THROWS_AS(endless.run({0}), Timeout);
}

TEST_CASE("the seed decides the order of blocks and warps, and a run repeats") {
  const auto arrivals = [](u64 seed) {
    Kernel kernel("atom.add.u32 %r0, [%data], 1; st.u32 [%own+4], %r0;");
    kernel.launch.grid = {6};
    kernel.launch.block = {128};
    kernel.launch.settings.schedule_seed = seed;
    return kernel.run(std::vector<u32>(769));
  };
  std::set<u32> block_places;
  std::set<u32> warp_places;
  for (u64 seed = 0; seed < 40; ++seed) {
    const std::vector<u32> order = arrivals(seed);
    CHECK(order == arrivals(seed));
    CHECK(order[0] == 768);
    block_places.insert(order[1] / 128);
    warp_places.insert(order[1] % 128);
  }
  CHECK(block_places.size() == 6);
  CHECK(warp_places.size() == 4);
}

}  // namespace
}  // namespace ptxemu::test
