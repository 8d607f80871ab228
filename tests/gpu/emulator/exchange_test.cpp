// Expected values are worked out from the semantics in the PTX manual.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

/// Checks where each lane's value comes from, and the predicate. `source` is -1 out of range.
template <class Source>
void check_shuffle(const char* mode, const char* b, u32 c, const Source& source) {
  const std::string ptx = fmt::format(
      "mov.b32 %r1, {}; shfl.sync.{}.b32 %r2|%p0, %id, %r1, {:#x}, -1; selp.u32 %r3, 0, 100, %p0;"
      "add.u32 %r0, %r2, %r3;",
      b, mode, c);
  CAPTURE(ptx);
  CHECK(each_thread(ptx) == expected(kLanes, [&](u32 t) {
          const int from = source(int(t));
          return from < 0 ? 100 + t : u32(from);
        }));
}

TEST_CASE("shuffles at the ends of the warp, of a segment and of a clamp") {
  check_shuffle("up", "0", 0, [](int t) { return t; });
  check_shuffle("up", "31", 0, [](int t) { return t == 31 ? 0 : -1; });
  check_shuffle("up", "1", 4, [](int t) { return t > 4 ? t - 1 : -1; });
  check_shuffle("down", "31", 31, [](int t) { return t == 0 ? 31 : -1; });
  check_shuffle("down", "1", 9, [](int t) { return t < 9 ? t + 1 : -1; });
  check_shuffle("down", "8", 0x181f, [](int) { return -1; });
  check_shuffle("bfly", "31", 31, [](int t) { return 31 - t; });
  // A butterfly may reach an earlier segment, but not a later one.
  check_shuffle("bfly", "8", 0x181f, [](int t) { return t % 16 >= 8 ? t - 8 : -1; });
  check_shuffle("idx", "10", 9, [](int) { return -1; });
  check_shuffle("idx", "5", 0x1f1f, [](int t) { return t; });
}

TEST_CASE("a shuffle reads five bits of its lane, and all values before it writes any") {
  check_shuffle("up", "33", 0, [](int t) { return t - 1; });
  check_shuffle("down", "32", 31, [](int t) { return t; });
  check_shuffle("bfly", "0x80000001", 31, [](int t) { return t ^ 1; });
  check_shuffle("idx", "-1", 0xffffe0ff, [](int) { return 31; });
  CHECK(
      each_thread("mov.b32 %r0, %id; not.b32 %r1, %id; shfl.sync.idx.b32 %r0, %r0, %r1, 31, -1;") ==
      expected(kLanes, [](u32 t) { return 31 - t; }));
  CHECK(each_thread("mov.b32 %f0, 0fff800001; shfl.sync.bfly.b32 %r0, %f0, 1, 31, -1;") ==
        std::vector<u32>(kLanes, 0xff800001));
}

TEST_CASE("votes of nobody, of one lane at either end, and of all") {
  // The digits are for all, any and uni, which every lane must agree on.
  const auto votes = [](u32 yes, const char* negate = "", u32 threads = kLanes) {
    const std::string setup =
        fmt::format("shr.u32 %r1, {:#x}, %id; and.b32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0;", yes);
    const u32 members = kAllLanes >> (kLanes - threads);
    const auto agreed = [&](const std::string& ptx) {
      const std::vector<u32> results = each_thread(setup + ptx, threads);
      CHECK(results == std::vector<u32>(threads, results.front()));
      return results.front();
    };
    std::string digits;
    for (const char* mode : {"all", "any", "uni"}) {
      digits += std::to_string(agreed(fmt::format(
          "vote.sync.{}.pred %p1, {}%p0, {:#x}; selp.u32 %r0, 1, 0, %p1;", mode, negate, members)));
    }
    return fmt::format(
        "{} {:x}", digits,
        agreed(fmt::format("vote.sync.ballot.b32 %r0, {}%p0, {:#x};", negate, members)));
  };
  CHECK(votes(0) == "001 0");
  CHECK(votes(1) == "010 1");
  CHECK(votes(0x80000000) == "010 80000000");
  CHECK(votes(0x7fffffff) == "010 7fffffff");
  CHECK(votes(0xffffffff) == "111 ffffffff");
  CHECK(votes(0, "!") == "111 ffffffff");
  CHECK(votes(0x1f, "", 5) == "111 1f");
  CHECK(votes(0, "!", 1) == "111 1");
}

TEST_CASE("reductions wrap, and compare by their type's sign") {
  // The lanes hold 0x7ffffff0 to 0x8000000f, with the greatest and least signed ones in the middle.
  const auto total = [](const char* form, u32 threads = kLanes) {
    const std::vector<u32> results =
        each_thread(fmt::format("add.u32 %r1, %id, 0x7ffffff0; redux.sync.{} %r0, %r1, {:#x};",
                                form, kAllLanes >> (kLanes - threads)),
                    threads);
    CHECK(results == std::vector<u32>(threads, results.front()));
    return results.front();
  };
  CHECK(total("add.u32") == 0xfffffff0);
  CHECK(total("add.s32", 2) == 0xffffffe1);
  CHECK(total("min.u32") == 0x7ffffff0);
  CHECK(total("max.u32") == 0x8000000f);
  CHECK(total("min.s32") == 0x80000000);
  CHECK(total("max.s32") == 0x7fffffff);
  CHECK(total("and.b32") == 0);
  CHECK(total("and.b32", 16) == 0x7ffffff0);
  CHECK(total("or.b32") == 0xffffffff);
  CHECK(total("xor.b32", 17) == 0x80000000);
  CHECK(total("min.s32", 1) == 0x7ffffff0);
}

TEST_CASE("lanes that have exited, or never existed, take no part") {
  const std::string leave = "setp.ge.u32 %p0, %id, 3; @%p0 ret;";
  const auto first_three = [](u32 value) {
    return expected(kLanes, [=](u32 t) { return t < 3 ? value : 0; });
  };
  CHECK(each_thread(leave + "vote.sync.all.pred %p1, !%p0, -1; selp.u32 %r0, 1, 0, %p1;") ==
        first_three(1));
  CHECK(each_thread(leave + "redux.sync.max.u32 %r0, %id, -1;") == first_three(2));
  CHECK(each_thread("activemask.b32 %r0;", 33).back() == 1);
}

}  // namespace
}  // namespace ptxemu::test
