// The state that instructions act on.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "gpu/emulator/memory.hpp"
#include "gpu/emulator/program.hpp"
#include "gpu/emulator/ptx/type.hpp"
#include "gpu/emulator/tensor_core.hpp"

namespace ptxemu {

class GlobalPort;
class Sanitizer;

/// What the warps of a block share.
struct BlockState {
  const Program& program;
  GlobalMemory& global;
  GlobalPort& port;
  TensorCore tensor_core;
  std::vector<std::byte> parameters;
  std::vector<std::byte> shared;
  Poison poison = Poison::nan;
  Sanitizer* sanitizer = nullptr;
  // The reduction of the barrier that is being released.
  u32 barrier_threads = 0;
  u32 barrier_votes = 0;

  /// "offset 8 of 64 bytes of shared memory"
  [[nodiscard]] std::string describe(Space space, u64 address) const;
};

/// A cp.async that has not been waited for. Its data lands only then, so that a missing wait shows.
struct PendingCopy {
  std::byte* to;
  std::array<std::byte, 16> data;
  u8 bytes;
  u8 lane;
  u32 group;
};

struct Warp {
  BlockState* block = nullptr;
  u32 index = 0;  // within the block
  std::vector<Plane> registers;
  std::vector<std::byte> local;  // lane after lane
  std::vector<PendingCopy> copies;
  std::array<u32, kLanes> committed_groups{};
  u64 clock = 0;

  Plane& operator[](Slot slot) { return registers[slot]; }
};

Mask lanes_equal_to(u32 value, const Plane& plane);

/// The lanes in which a predicate is true.
inline Mask true_lanes(const Plane& predicate) {
  return ~lanes_equal_to(0, predicate);
}

/// to = from, in the active lanes.
void blend(Plane& to, const Plane& from, Mask active);

inline void assign(Plane& to, const Plane& from, Mask active) {
  if (active == kAllLanes) [[likely]] {
    to = from;
  } else {
    blend(to, from, active);
  }
}

}  // namespace ptxemu
