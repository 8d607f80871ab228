// What counts as ordered follows the PTX manual's memory model.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

std::string race(const std::string& body, u32 threads = kLanes, u32 blocks = 1) {
  return hazard_of(HazardKind::race, body, threads, blocks);
}

constexpr const char* kWrite = "st.shared.u32 [%r14], %id;";
constexpr const char* kRewrite = "st.shared.u32 [%r14], 5000;";
constexpr const char* kBarrier = "bar.sync 0;";
constexpr const char* kSyncWarp = "bar.warp.sync -1;";

/// Of the thread whose number differs in these bits.
std::string read(int bits) {
  return fmt::format("xor.b32 %r1, %r14, {}; ld.shared.u32 %r0, [%r1];", 4 * bits);
}

TEST_CASE("warps need a barrier between a write and a read, in either order") {
  CHECK(mentions(race(kWrite + read(32), 64), "two warps"));
  CHECK(mentions(race(kWrite + (kSyncWarp + read(32)), 64), "two warps"));
  CHECK(race(kWrite + (kBarrier + read(32)), 64) == "");
  CHECK(mentions(race(kWrite + (kBarrier + read(32)) + kRewrite, 64), "two warps"));
  CHECK(race(kWrite + (kBarrier + read(32)) + kBarrier + kRewrite, 64) == "");
}

TEST_CASE("lanes need a __syncwarp, for which a shuffle does not stand") {
  CHECK(race(kWrite + read(0) + kRewrite) == "");
  CHECK(mentions(race(kWrite + read(1)), "two lanes"));
  CHECK(mentions(race(kWrite + ("shfl.sync.idx.b32 %r2, %id, 0, 31, -1;" + read(1))), "two lanes"));
  CHECK(race(kWrite + (kSyncWarp + read(1))) == "");
  CHECK(mentions(race(kWrite + (kSyncWarp + read(1)) + kRewrite), "two lanes"));

  const std::string halves =
      "setp.lt.u32 %p0, %id, 16; selp.b32 %r2, 0xffff, 0xffff0000, %p0; bar.warp.sync %r2;";
  CHECK(race(kWrite + halves + read(8)) == "");
  CHECK(mentions(race(kWrite + halves + read(16)), "two lanes"));
}

TEST_CASE("a writer races with any of many readers, its own read aside") {
  for (const int writer : {0, 31, 40, 127}) {
    CHECK(mentions(race(fmt::format(R"(
      ld.shared.u32 %r0, [s]; bar.warp.sync -1; ld.shared.u32 %r0, [s]; bar.warp.sync -1;
      setp.eq.u32 %p0, %id, {}; @%p0 st.shared.u32 [s], 1;)",
                                    writer),
                        128),
                   "two warps"));
  }
}

TEST_CASE("bytes of one word do not race, and a wide access races with any of them") {
  const std::string bytes = "add.u32 %r1, %r15, %id; st.shared.u8 [%r1], %id;";
  CHECK(race(bytes + "ld.shared.u8 %r0, [%r1];", 64) == "");
  CHECK(mentions(
      race("setp.eq.u32 %p0, %id, 0; @%p0 ld.shared.v4.u32 {%r2, %r3, %r4, %r5}, [s+48];" + bytes,
           64),
      "two warps"));
}

TEST_CASE("threads may all store the same value, but not different ones") {
  CHECK(race("st.shared.u32 [s], 7; ld.shared.u32 %r0, [s];", 96) == "");
  CHECK(race("st.u32 [%data], 7; ld.u32 %r0, [%data];", 64, 3) == "");
  CHECK(mentions(race("st.shared.u32 [s], %id;"), "two lanes"));
  CHECK(mentions(race("st.u32 [%data], %block;", 1, 2), "two blocks"));
}

TEST_CASE(
    "a named barrier orders its members, and only from those that arrive to those that wait") {
  const auto pass = [](int from, int to) {
    return race(fmt::format(R"(
      shr.u32 %r1, %id, 5;
      setp.eq.u32 %p0, %id, {}; @%p0 st.shared.u32 [s], 1;
      setp.eq.u32 %p1, %r1, 0; @%p1 bar.arrive 1, 64;
      setp.eq.u32 %p1, %r1, 1; @%p1 bar.sync 1, 64; @%p1 bar.arrive 2, 64;
      setp.eq.u32 %p1, %r1, 2; @%p1 bar.sync 2, 64;
      setp.eq.u32 %p0, %id, {}; @%p0 ld.shared.u32 %r0, [s];)",
                            32 * from, 32 * to),
                128);
  };
  CHECK(pass(0, 1) == "");
  CHECK(pass(0, 2) == "");
  CHECK(mentions(pass(1, 0), "two warps"));
  CHECK(mentions(pass(0, 3), "two warps"));
}

TEST_CASE("the target of a cp.async needs its wait, and then a barrier") {
  const std::string copy = "cp.async.ca.shared.global [%r14], [%own], 4; cp.async.commit_group;";
  const std::string wait = "cp.async.wait_group 0;";
  CHECK(mentions(race(copy + read(0)), "before the wait"));
  CHECK(mentions(race(copy + "cp.async.wait_group 1;" + read(0)), "before the wait"));
  CHECK(mentions(race(copy + kRewrite), "before the wait"));
  CHECK(mentions(race(copy + kBarrier + read(32), 64), "before the wait"));
  CHECK(race(copy + wait + read(0)) == "");
  CHECK(mentions(race(copy + wait + read(1)), "no __syncwarp follows"));
  CHECK(mentions(race(copy + wait + read(32), 64), "race at"));
  CHECK(mentions(race(copy + kBarrier + wait + read(32), 64), "race at"));
  CHECK(race(copy + wait + kBarrier + read(32), 64) == "");
  CHECK(mentions(race(copy + wait + kBarrier + read(32) + copy, 64), "race at"));
  CHECK(race("cp.async.ca.shared.global [s], [%data], 16; cp.async.wait_all;", 64) == "");
}

TEST_CASE("ldmatrix needs a __syncwarp before it, and none after") {
  const std::string load =
      "mad.lo.u32 %r1, %id, 16, %r15; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r1];";
  CHECK(mentions(race(kWrite + load), "two lanes"));
  CHECK(race(kWrite + (kSyncWarp + load) + kRewrite) == "");
}

TEST_CASE("blocks may share global memory only through atomics") {
  const std::string add = "red.global.add.u32 [%data], 1;";
  CHECK(race(add, 64, 4) == "");
  CHECK(race("ld.u32 %r0, [%own]; st.u32 [%own], 1;", 64, 4) == "");
  CHECK(mentions(race("ld.u32 %r0, [%data]; add.u32 %r0, %r0, 1; st.u32 [%data], %r0;", 1, 2),
                 "two blocks"));
  CHECK(mentions(race("setp.eq.u32 %p0, %id, 0; @%p0 st.u32 [%data], 0; bar.sync 0;" + add, 32, 3),
                 "two blocks"));
  CHECK(
      mentions(race(add + "bar.sync 0; setp.eq.u32 %p0, %id, 0; @%p0 ld.u32 %r0, [%data];", 32, 3),
               "two blocks"));
}

TEST_CASE("the last block may read the others' results, after a fence and an atomic") {
  const auto reduce = [](const char* before, const char* order) {
    return race(fmt::format(R"(
      st.u32 [%own+4], 1; {}
      setp.eq.u32 %p0, %tid.x, 0;
      @%p0 atom.global{}.add.u32 %r0, [%data], 1; @%p0 st.shared.u32 [s], %r0;
      bar.sync 0;
      ld.shared.u32 %r0, [s]; setp.ne.u32 %p1, %r0, 2; @%p1 ret;
      mad.wide.u32 %d0, %tid.x, 4, %data;
      ld.u32 %r1, [%d0+4]; ld.u32 %r2, [%d0+260]; ld.u32 %r3, [%d0+516];)",
                            before, order),
                64, 3);
  };
  CHECK(reduce("membar.gl; bar.sync 0;", "") == "");
  CHECK(reduce("bar.sync 0; fence.acq_rel.gpu;", "") == "");
  CHECK(reduce("bar.sync 0;", ".acq_rel.gpu") == "");
  CHECK(mentions(reduce("bar.sync 0;", ""), "two blocks"));
  CHECK(mentions(reduce("membar.cta; bar.sync 0;", ""), "two blocks"));
  CHECK(mentions(reduce("membar.gl;", ""), "two blocks"));
}

TEST_CASE("a lock orders what it guards") {
  const auto locked = [](const char* fence) {
    return race(fmt::format(R"(
      SPIN: atom.cas.b32 %r0, [%data], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;
      ld.u32 %r1, [%data+4]; add.u32 %r1, %r1, 1; st.u32 [%data+4], %r1;
      {} atom.exch.b32 %r0, [%data], 0;)",
                            fence),
                1, 5);
  };
  CHECK(locked("membar.gl;") == "");
  CHECK(mentions(locked(""), "two blocks"));
}

TEST_CASE("an access is atomic only towards the threads in its scope") {
  const auto pair = [](const char* first, const char* second, u32 blocks) {
    return race(fmt::format("setp.eq.u32 %p0, %id, 0; @%p0 {}; @!%p0 {};", first, second),
                2 / blocks, blocks);
  };
  const char* wide = "red.gpu.add.u32 [%data], 1";
  for (const char* narrow :
       {"atom.global.cta.add.f32 %f0, [%data], 1.0", "red.cta.max.u32 [%data], 1",
        "atom.cta.cas.b32 %r0, [%data], 0, 1", "st.relaxed.cta.u32 [%data], 1",
        "st.release.cta.u32 [%data], 1", "ld.relaxed.cta.u32 %r0, [%data]",
        "ld.acquire.cta.u32 %r0, [%data]"}) {
    CAPTURE(std::string_view(narrow));
    CHECK(pair(narrow, wide, 1) == "");
    CHECK(mentions(pair(narrow, wide, 2), "only within its own block"));
  }
  const char* narrow = "red.cta.add.u32 [%data], 1";
  CHECK(mentions(pair(narrow, narrow, 2), "only within its own block"));
  CHECK(mentions(pair(narrow, "ld.volatile.u32 %r0, [%data]", 2), "only within its own block"));
  CHECK(pair(wide, "atom.sys.add.u32 %r0, [%data], 1", 2) == "");
  CHECK(race("mad.wide.u32 %d0, %block, 4, %data; red.cta.add.u32 [%d0], 1;", 64, 3) == "");
  CHECK(mentions(
      race("red.add.u32 [%data], 1; setp.eq.u32 %p0, %id, 40; @%p0 red.cta.add.u32 [%data], 1;",
           kLanes, 3),
      "only within its own block"));
}

TEST_CASE("a lock must have a scope that includes those who take it") {
  const auto locked = [](const char* scope, const char* fence, u32 threads, u32 blocks) {
    return race(fmt::format(R"(
      setp.ne.u32 %p0, %laneid, 0; @%p0 ret;
      SPIN: atom.{0}.cas.b32 %r0, [%data], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;
      ld.u32 %r1, [%data+4]; add.u32 %r1, %r1, 1; st.u32 [%data+4], %r1;
      fence.acq_rel.{1}; atom.{0}.exch.b32 %r0, [%data], 0;)",
                            scope, fence),
                threads, blocks);
  };
  CHECK(locked("cta", "cta", 96, 1) == "");
  CHECK(locked("gpu", "cta", 96, 1) == "");
  CHECK(locked("cta", "gpu", 96, 1) == "");
  CHECK(mentions(locked("gpu", "cta", 1, 3), "two blocks"));
  CHECK(mentions(locked("cta", "gpu", 1, 3), "two blocks"));
}

TEST_CASE("a plain load may give a compare-and-swap loop its guess, and do nothing else") {
  const auto loop = [](const char* before, const char* retry, const char* after) {
    return race(fmt::format(R"(
      ld.u32 %r0, [%data]; {}
      mov.u32 %r1, %r0;
      AGAIN: mov.u32 %r2, %r1; add.u32 %r3, %r2, 1; atom.cas.b32 %r1, [%data], %r2, %r3;
      setp.ne.u32 %p0, %r1, %r2; {} {})",
                            before, retry, after),
                40, 2);
  };
  const char* retry = "@%p0 bra AGAIN;";
  CHECK(loop("", retry, "") == "");
  CHECK(loop("", "@!%p0 bra DONE; bra AGAIN; DONE:", "") == "");
  CHECK(loop("", retry, "st.u32 [%own+4], %r2;") == "");
  CHECK(mentions(loop("", "", ""), "race at"));
  CHECK(mentions(loop("", "@%p0 ret;", ""), "race at"));
  CHECK(mentions(loop("st.u32 [%own+4], %r0;", retry, ""), "race at"));
  CHECK(mentions(loop("", retry, "st.u32 [%own+4], %r0;"), "race at"));
  CHECK(mentions(loop("", retry, "setp.eq.u32 %p1, %r0, 0; @%p1 ret; st.u32 [%own+4], 1;"),
                 "race at"));
  CHECK(mentions(loop("setp.eq.u32 %p1, %r0, 0; @%p1 bra L; st.u32 [%own+4], 1; L:", retry, ""),
                 "race at"));
  CHECK(mentions(loop("setp.eq.u32 %p1, %id, 0; @%p1 st.u32 [%data], 0;", retry, ""), "race at"));
}

TEST_CASE("threads may load what one of them updates in place, if the others drop it") {
  const auto update = [](int owners, const char* between, const char* after, u32 threads = 64) {
    return race(fmt::format(R"(
      ld.global.u32 %r0, [%data]; add.u32 %r1, %r0, 1; setp.lt.u32 %p0, %id, {}; {}
      @%p0 st.global.u32 [%data], %r1; {})",
                            owners, between, after),
                threads);
  };
  CHECK(update(1, "", "") == "");
  CHECK(update(1, "", "@%p0 st.global.u32 [%own+4], %r0;") == "");
  CHECK(mentions(update(2, "", ""), "two lanes"));
  CHECK(mentions(update(1, "", "st.global.u32 [%own+4], %r0;"), "race at"));
  CHECK(mentions(update(1, "", "@!%p0 st.global.u32 [%own+4], %r0;"), "race at"));
  CHECK(mentions(update(1, "", "bar.sync 0; st.global.u32 [%own+4], %r0;"), "race at"));
  CHECK(mentions(update(1, "shfl.sync.idx.b32 %r1, %r1, 1, 31, -1;", ""), "race at"));
  CHECK(mentions(update(1, "setp.eq.u32 %p1, %id, 40; @%p1 st.global.u32 [%data], 9;", ""),
                 "race at"));
}

TEST_CASE("a race names its address and both sides") {
  const Observations seen = watch(R"(
    setp.eq.u32 %p0, %id, 5; setp.eq.u32 %p1, %id, 9;
    .loc 1 10 1
    @%p0 st.shared.u32 [s+12], 1;
    .loc 1 11 1
    .loc 1 3 1, function_name $L__info, inlined_at 1 11 1
    @%p1 ld.shared.u32 %r0, [s+12];)");
  REQUIRE(seen.hazards.size() == 1);
  const Hazard& hazard = seen.hazards[0];
  CHECK(mentions(hazard.message, "offset 12 of 4096 bytes of shared memory"));
  REQUIRE(hazard.sites.size() == 2);
  CHECK(hazard.sites[0].action == "write");
  CHECK(mentions(hazard.sites[0].text(), "in test, block (0,0,0), thread (5,0,0), at ?:10, PTX"));
  CHECK(hazard.sites[1].action == "read");
  CHECK(mentions(hazard.sites[1].text(), "thread (9,0,0), at ?:3 < ?:11, PTX"));
}

}  // namespace
}  // namespace ptxemu::test
