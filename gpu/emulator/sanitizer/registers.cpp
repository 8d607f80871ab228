#include "gpu/emulator/sanitizer/registers.hpp"

namespace ptxemu {

RegisterWatch::RegisterWatch(const Program& program, u32 warps)
    : program_(program), unwritten_(warps, std::vector<Mask>(program.slots)) {}

void RegisterWatch::start_block() {
  for (std::vector<Mask>& unwritten : unwritten_) {
    for (const UnsetRegister& unset : program_.unset) unwritten[unset.slot] = kAllLanes;
  }
}

Mask RegisterWatch::use(u32 warp, const Op& op, Mask lanes, Mask active) {
  std::vector<Mask>& unwritten = unwritten_[warp];
  Mask garbage = op.guard == kNoSlot ? 0 : unwritten[op.guard] & lanes;
  for (const Slot slot : op.src) garbage |= unwritten[slot] & active;
  for (const Slot slot : op.dst) unwritten[slot] &= ~active;
  return garbage;
}

}  // namespace ptxemu
