#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

constexpr u32 kUnwritten = 0xffffffff;

TEST_CASE("loads extend by their type, and stores truncate") {
  check_all({
      {"st.u32 [%data], 0x1280; ld.global.s8 %r0, [%data];", 0xffffff80},
      {"st.u32 [%data], 0x1280; ld.global.nc.u8 %r0, [%data+1];", 0x12},
      {"st.u32 [%data], -1; st.global.cs.u16 [%data+2], 0x51234; ld.u32 %r0, [%data];", 0x1234ffff},
      {"st.v2.u16 [%data], {1, 2}; add.s64 %d0, %data, 8; ld.u32 %r0, [%d0+-8];", 0x00020001},
      {"mov.u64 %d0, data; add.s64 %d0, %d0, 16; ld.param.u64 %d1, [%d0+-16]; set.eq.u32.u64 %r0, "
       "%d1, %data;",
       0xffffffff},
  });
  check_all({{"st.u32 [%data], -2; ld.s32 %d0, [%data];", 0xfffffffffffffffe},
             {"mov.b64 %d0, -1; st.u32 [%data], -2; ld.u32 %d0, [%data];", 0xfffffffe}},
            true);
}

TEST_CASE("shared, local and module variables, by name and through generic addresses") {
  const std::string declarations = ".const .align 4 .b8 table[8] = {1, 0, 0, 0, 100};";
  CHECK(each_thread(R"(
    .shared .align 4 .b8 s[128];
    .local .align 16 .b8 l[32];
    st.local.v4.u32 [l+16], {0, %id, 0, 0};
    mov.u64 %d0, l; cvta.local.u64 %d0, %d0; ld.u32 %r1, [%d0+20];
    mov.u64 %d1, s; cvta.shared.u64 %d1, %d1; mad.wide.u32 %d1, %id, 4, %d1; st.u32 [%d1], %r1;
    bar.sync 0;
    ld.shared.u32 %r2, [s+124]; ld.const.u32 %r3, [table+4];
    mad.lo.u32 %r0, %r2, %r3, %r1;)",
                    kLanes, declarations) == expected(kLanes, [](u32 t) { return 3100 + t; }));
}

TEST_CASE("dynamic shared memory follows the static, aligned only as it was declared") {
  const auto address = [](int static_bytes, int alignment, const char* access = "") {
    Kernel kernel(fmt::format(".shared .b8 s[{}]; mov.u32 %r0, dynamic; st.u32 [%data], %r0; {}",
                              static_bytes, access),
                  fmt::format(".extern .shared .align {} .b8 dynamic[];", alignment));
    kernel.launch.dynamic_shared_bytes = 16;
    return kernel.run({0}).front();
  };
  CHECK(address(10, 4) == 12);
  CHECK(address(10, 1024) == 1024);

  const char* wide = "st.shared.v4.u32 [dynamic], {1, 2, 3, 4};";
  CHECK(address(10, 16, wide) == 16);
  CHECK(address(32, 4, wide) == 32);
  CHECK_THROWS_WITH_AS(address(10, 4, wide), doctest::Contains("misaligned"), Fault);
}

TEST_CASE("atomics return the old value, and lose no update") {
  check_all({
      {"st.u32 [%data], 5; atom.global.cas.b32 %r1, [%data], 5, 9; ld.u32 %r2, [%data]; mad.lo.u32 "
       "%r0, %r1, 16, %r2;",
       0x59},
      {"st.u32 [%data], 3; red.inc.u32 [%data], 3; ld.u32 %r0, [%data];", 0},
      {"st.u32 [%data], 3; red.min.s32 [%data], -1; ld.u32 %r0, [%data];", 0xffffffff},
      {".shared .b32 s; st.shared.b32 [s], 1; cvta.shared.u64 %d0, s; red.add.f32 [%d0], "
       "0f00000001; ld.shared.b32 %r0, [s];",
       2},
      {"red.global.add.f32 [%data], 0f00000001; ld.u32 %r0, [%data];", 0},
  });
  Kernel kernel("atom.global.add.f32 %f0, [%data], 1.0;");
  kernel.launch.grid = {3, 5, 2};
  kernel.launch.block = {10, 7};
  CHECK(kernel.run({0}).front() == bits(2100));
}

TEST_CASE("cp.async lands at the wait that covers it, and not before") {
  const auto after = [](const std::string& steps, int offset) {
    Kernel kernel(fmt::format(R"(
      .shared .align 16 .b8 s[32];
      cp.async.cg.shared.global.L2::128B [s], [%data], 16;
      cp.async.commit_group;
      cp.async.ca.shared.global [s+16], [%data], 16, 4;
      {}
      ld.shared.u32 %r0, [s+{}]; st.u32 [%data], %r0;)",
                              steps, offset));
    kernel.launch.block = {1};
    return kernel.run({11, 22, 33, 44}).front();
  };
  CHECK(after("", 4) == kUnwritten);
  CHECK(after("cp.async.wait_group 0;", 4) == 22);
  CHECK(after("cp.async.wait_group 0;", 16) == kUnwritten);  // never committed
  CHECK(after("cp.async.commit_group; cp.async.wait_group 1;", 4) == 22);
  CHECK(after("cp.async.commit_group; cp.async.wait_group 1;", 16) == kUnwritten);
  CHECK(after("cp.async.wait_all;", 16) == 11);
  CHECK(after("cp.async.wait_all; cp.async.ca.shared.global [s], [%data], 16;", 4) == kUnwritten);
  CHECK(after("cp.async.wait_all;", 20) == 0);  // past the source size
}

TEST_CASE("a wild access is a fault that names the thread and the place") {
  const std::string past = error_of<Fault>("ld.global.u32 %r0, [%own+4];");
  CHECK(
      mentions(past, "out-of-bounds read of 4 bytes at offset 128 of an allocation of 128 bytes"));
  CHECK(mentions(past, "in test, block (0,0,0), thread (31,0,0), at PTX line 16 (ld.global.u32)"));
  CHECK(mentions(error_of<Fault>("st.u32 [%own+-4], 0;"), "write of 4 bytes at offset -4"));
  CHECK(mentions(error_of<Fault>("ld.v2.u32 {%r0, %r1}, [%data+4];"), "misaligned"));
  CHECK(mentions(error_of<Fault>("mov.u64 %d0, 0; ld.u32 %r0, [%d0];"), "in no allocation"));
  CHECK(mentions(error_of<Fault>(".shared .b32 s[4]; st.shared.u32 [s+16], 0;"), "shared memory"));
  CHECK(mentions(error_of<Fault>(".local .b32 l[4]; st.local.u32 [l+-4], 0;"), "local memory"));
  CHECK(
      mentions(error_of<Fault>(
                   ".shared .align 16 .b8 s[16]; cp.async.cg.shared.global [s], [%data+128], 16;"),
               "out-of-bounds read"));
}

TEST_CASE("freed memory is gone, and a huge block costs only what is touched") {
  GlobalMemory memory;
  const u64 block = memory.allocate(u64{1} << 34);
  REQUIRE(memory.find(block + (u64{1} << 34) - 1, 1) != nullptr);
  CHECK(memory.find(block + (u64{1} << 34), 1) == nullptr);
  CHECK_FALSE(memory.release(block + 4));
  CHECK(memory.release(block));
  CHECK(memory.allocate(8) != block);
  CHECK(memory.find(block, 1) == nullptr);
  CHECK(mentions(memory.describe(block), "freed"));
}

}  // namespace
}  // namespace ptxemu::test
