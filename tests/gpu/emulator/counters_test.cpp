// Expected counts follow the CUDA programming guide: 32 banks of 4 bytes, and sectors of 32 bytes.

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

KernelCounts counts_of(const std::string& body, u32 threads = kLanes) {
  return watch(body, threads).kernels.at("test");
}

u64 conflicts(int stride, const char* access) {
  u64 sum = 0;
  const std::string body = fmt::format("mad.lo.u32 %r1, %id, {}, %r15; {}, [%r1];", stride, access);
  for (const auto& entry : counts_of(body).bank_conflicts) sum += entry.second;
  return sum;
}

TEST_CASE("each warp's instruction counts once, in its class, guarded or not") {
  const KernelCounts base = counts_of("", 64);
  KernelCounts counts = counts_of(R"(
    mov.u32 %r1, 0; setp.eq.u32 %p1, %id, 999;
    LOOP: add.f32 %f0, %f0, %f0; @%p1 ex2.approx.f32 %f0, %f0; cp.async.wait_all;
    add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 5; @%p0 bra LOOP;)",
                                  64);
  CHECK(counts.launches == 1);
  CHECK(counts.instructions["float"] == 10);
  CHECK(counts.instructions["special"] == 10);
  CHECK(counts.instructions["barrier"] == 10);
  CHECK(counts.instructions["integer"] - base.instructions.at("integer") == 22);
  CHECK(counts.instructions["control"] - base.instructions.at("control") == 10);
}

TEST_CASE("sectors are counted against the fewest that could hold the bytes") {
  const auto sectors = [](int stride, int offset) {
    const KernelCounts counts = counts_of(
        fmt::format("mad.wide.s32 %d0, %id, {}, %data; ld.u32 %r0, [%d0+{}];", stride, offset));
    return std::pair(counts.sectors, counts.fewest_sectors);
  };
  CHECK(sectors(4, 0) == std::pair<u64, u64>(4, 4));
  CHECK(sectors(-4, 124) == std::pair<u64, u64>(4, 4));
  CHECK(sectors(4, 4) == std::pair<u64, u64>(5, 4));
  CHECK(sectors(8, 0) == std::pair<u64, u64>(8, 4));
  CHECK(sectors(64, 0) == std::pair<u64, u64>(32, 4));
  CHECK(sectors(0, 0) == std::pair<u64, u64>(1, 1));
}

TEST_CASE("bank conflicts are the passes beyond the first") {
  constexpr const char* kWord = "ld.shared.u32 %r0";
  CHECK(conflicts(4, kWord) == 0);
  CHECK(conflicts(0, kWord) == 0);
  CHECK(conflicts(8, kWord) == 1);
  CHECK(conflicts(12, kWord) == 0);
  CHECK(conflicts(128, kWord) == 31);
  CHECK(conflicts(2, "ld.shared.u16 %r0") == 0);
  CHECK(conflicts(8, "ld.shared.u64 %d0") == 0);
  CHECK(conflicts(16, "ld.shared.v4.u32 {%r2, %r3, %r4, %r5}") == 0);
  CHECK(conflicts(32, "ld.shared.v4.u32 {%r2, %r3, %r4, %r5}") == 4);

  constexpr const char* kMatrices = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r2, %r3, %r4, %r5}";
  CHECK(conflicts(128, kMatrices) == 4 * 7);
  CHECK(conflicts(80, kMatrices) == 0);
}

}  // namespace
}  // namespace ptxemu::test
