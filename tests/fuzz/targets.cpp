#include "tests/fuzz/targets.hpp"

#include <unistd.h>

#include <fstream>

#include "cases/files/writers.hpp"
#include "cases/patterns.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/module.hpp"
#include "tests/fuzz/report_target.hpp"

namespace attncheck::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::array kFiles{"a.safetensors", "a.npz", "folder/q.npy"};
constexpr std::size_t kPtx = kFiles.size();
constexpr std::size_t kReport = kPtx + 1;

constexpr std::string_view kKernel = R"(.version 9.0
.target sm_80
.address_size 64
.global .align 4 .b8 table[8] = {1, 2, 3, 4};
.extern .shared .align 16 .b8 dynamic[];
.func (.param .b32 out) twice(.param .b32 in) {
  .reg .b32 %r<2>;
  ld.param.b32 %r0, [in];  shl.b32 %r1, %r0, 1;  st.param.b32 [out], %r1;  ret;
}
.visible .entry test(.param .u64 data, .param .align 8 .b8 pair[16]) .maxntid 32, 1, 1 {
  .reg .pred %p<2>;  .reg .b32 %r<9>;  .reg .f32 %f<9>;  .reg .b64 %d<3>;
  .local .align 4 .b8 stack[16];
  ld.param.u64 %d0, [data];  mov.u32 %r0, %tid.x;
again:
  mad.wide.u32 %d1, %r0, 4, %d0;  ld.global.nc.v2.f32 {%f0, %f1}, [%d1+-8];
  ex2.approx.ftz.f32 %f2, %f0;  fma.rn.f32 %f3, %f2, 0f3F800000, %f1;
  cvt.rn.bf16x2.f32 %r1, %f2, %f3;  shfl.sync.bfly.b32 %r2|%p0, %r1, 1, 31, -1;
  { .param .b32 a;  .param .b32 b;  st.param.b32 [a], %r2;  call.uni (b), twice, (a); }
  cp.async.cg.shared.global [dynamic], [%d1], 16, %r0;  cp.async.wait_all;  bar.sync 0;
  ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r3, %r4}, [dynamic];
  mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%f4,%f5,%f6,%f7}, {%r3,%r4}, {%r1}, {%f0,%f1,%f2,%f3};
  wmma.load.c.sync.aligned.row.m16n16k16.f16 {%r5,%r6,%r7,%r8}, [%d1], 16;
  setp.lt.u32 %p1, %r0, 3;  @!%p1 bra again;
  atom.global.add.f32 %f8, [table], %f4;  st.local.u32 [stack+4], %r5;  ret;
}
)";

constexpr std::string_view kHopperKernel = R"(.version 9.0
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 tile[];
.visible .entry test(.param .align 64 .b8 map[128]) .maxntid 128 .reqnctapercluster 2, 1, 1 {
  .reg .pred %p<2>;  .reg .b32 %r<6>;  .reg .f32 %f<4>;  .reg .b64 %d<3>;  .reg .b16 %h;
  mov.u32 %r0, tile;  mov.u32 %r1, %cluster_ctarank;  mov.b64 %d0, map;  cvta.param.u64 %d0, %d0;
  elect.sync %r2|%p0, -1;  @%p0 mbarrier.init.shared::cta.b64 [%r0], 1;  fence.proxy.async;
  barrier.cluster.arrive;  barrier.cluster.wait;  setmaxnreg.inc.sync.aligned.u32 240;
  mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r0], 512;  mapa.shared::cluster.u32 %r3, %r0, 1;
  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
    [%r0+1024], [%d0, {%r1, %r1}], [%r0], %h;
again:
  mbarrier.try_wait.parity.shared::cta.b64 %p1, [%r0], 0;  @!%p1 bra again;
  wgmma.fence.sync.aligned;
  wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0,%f1,%f2,%f3}, %d1, %d2, %p0, 1, 1, 0, 0;
  wgmma.commit_group.sync.aligned;  wgmma.wait_group.sync.aligned 0;
  cvt.rn.f16x2.f32 %r4, %f0, %f1;  stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r0], {%r4};
  cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group [%d0, {%r1, 0}], [%r0];
  cp.async.bulk.commit_group;  cp.async.bulk.wait_group.read 0;  ret;
}
)";

/// Is removed when the process ends.
struct Scratch {
  fs::path path = fs::temp_directory_path() / fmt::format("attncheck-fuzz-{}", getpid());

  Scratch() { fs::create_directories(path / "folder"); }
  Scratch(const Scratch&) = delete;
  Scratch(Scratch&&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

const fs::path& scratch() {
  static const Scratch kScratch;
  return kScratch.path;
}

bool feed_ptx(std::string_view text) {
  try {
    ptxemu::GlobalMemory memory;
    ptxemu::Module module(std::string(text), memory);
    for (const auto& [name, function] : module.syntax().functions) {
      if (function.is_kernel) module.kernel(name, ptxemu::Fusion::fused);
    }
    return true;
  } catch (const ptxemu::Unmodelled&) {
    return false;
  }
}

}  // namespace

bool feed(std::string_view bytes) {
  if (bytes.empty()) return false;
  const std::size_t reader = static_cast<unsigned char>(bytes.front()) % (kReport + 1);
  bytes.remove_prefix(1);
  if (reader == kPtx) return feed_ptx(bytes);
  if (reader == kReport) return feed_report(bytes);

  const fs::path file = scratch() / kFiles.at(reader);
  std::ofstream(file, std::ios::binary) << bytes;
  try {
    if (file.extension() == ".npy") {
      return !read_arrays(file.parent_path(), [](auto&) { return true; }).empty();
    }
    read_problem_file(file, {});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::string> seeds() {
  const Case c = parse_case("fuzz/fp16/d2/q2,1-k1,3-h2-alibi/normal");
  const Inputs inputs = make_inputs(c, 0);
  std::vector<std::string> all;
  for (const std::string_view name : kFiles) {
    const fs::path file = scratch() / name;
    write_case_file(name.ends_with(".npy") ? file.parent_path() : file, c.problem, inputs,
                    {{Operand::o, inputs[Operand::q]}});
    all.push_back(char(all.size()) + read_file(file, 1 << 20));
  }
  all.push_back(char(kPtx) + std::string(kKernel));
  all.push_back(char(kPtx) + std::string(kHopperKernel));
  all.push_back(char(kReport) + report_seed());
  return all;
}

}  // namespace attncheck::fuzz
