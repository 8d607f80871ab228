#include "tests/gpu/emulator/harness.hpp"

#include <algorithm>
#include <cstring>

namespace ptxemu::test {
namespace {

constexpr std::string_view kPrologue = R"(
.visible .entry test(.param .u64 data) {
  .reg .pred %p<8>;
  .reg .b16 %h<8>;
  .reg .b32 %r<16>, %id, %size, %block;
  .reg .f32 %f<8>;
  .reg .b64 %d<8>, %data, %own;
  .reg .b128 %q<2>;
  ld.param.u64 %data, [data];
  mov.u32 %id, %tid.x; mov.u32 %size, %ntid.x; mov.u32 %block, %ctaid.x;
  mad.lo.u32 %id, %block, %size, %id;
  mad.wide.u32 %own, %id, 4, %data;
)";

}  // namespace

Kernel::Kernel(const std::string& body, const std::string& declarations)
    : module_(fmt::format(".version 9.0\n.target sm_80\n.address_size 64\n{}{}{}\n}}", declarations,
                          kPrologue, body),
              memory_) {}

std::vector<u32> Kernel::run(std::vector<u32> words) {
  const u64 bytes = words.size() * sizeof(u32);
  const u64 address = memory_.allocate(bytes);
  std::memcpy(memory_.find(address, bytes), words.data(), bytes);
  memory_.mark_written(address, bytes);
  run_kernel(program(), launch, memory_, std::array<const void*, 1>{&address});
  std::memcpy(words.data(), memory_.find(address, bytes), bytes);
  memory_.release(address);
  return words;
}

std::vector<u32> each_thread(const std::string& body, u32 threads,
                             const std::string& declarations) {
  Kernel kernel(body + "\nst.global.b32 [%own], %r0;", declarations);
  kernel.launch.block = {threads};
  kernel.launch.deadline = Clock::now() + std::chrono::seconds(60);
  return kernel.run(std::vector<u32>(threads));
}

Observations watch(const std::string& body, u32 threads, u32 blocks, u64 seed) {
  Kernel kernel(
      ".shared .align 16 .b8 s[4096]; mov.u32 %r15, s; mad.lo.u32 %r14, %tid.x, 4, %r15;\n" + body);
  Observations observations;
  kernel.launch.grid = {blocks};
  kernel.launch.block = {threads};
  kernel.launch.settings.schedule_seed = seed;
  kernel.launch.deadline = Clock::now() + std::chrono::seconds(60);
  kernel.launch.observations = &observations;
  kernel.run(std::vector<u32>(1024));
  return observations;
}

std::string hazard_of(HazardKind kind, const std::string& body, u32 threads, u32 blocks) {
  constexpr u64 kSchedules = 8;
  std::string message;
  for (u64 seed = 0; seed < kSchedules; ++seed) {
    const std::vector<Hazard> hazards = watch(body, threads, blocks, seed).hazards;
    const auto found = std::ranges::find(hazards, kind, &Hazard::kind);
    if (seed != 0 && message.empty() != (found == hazards.end())) return "only in some schedules";
    if (found != hazards.end()) message = found->message;
  }
  return message;
}

u32 word(const std::string& body) {
  return each_thread(body, 1).front();
}

u64 doubleword(const std::string& body) {
  const std::vector<u32> words = Kernel(body + "\nst.global.b64 [%data], %d0;").run({0, 0});
  return u64{words[1]} << 32 | words[0];
}

void check_all(std::initializer_list<WordCase> cases, bool wide) {
  for (const WordCase& c : cases) {
    const std::string ptx = c.ptx;
    CAPTURE(ptx);
    CHECK(fmt::format("{:#x}", wide ? doubleword(ptx) : word(ptx)) ==
          fmt::format("{:#x}", c.result));
  }
}

}  // namespace ptxemu::test
