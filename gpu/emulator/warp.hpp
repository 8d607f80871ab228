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

/// What the warps of a block share, as far as most instructions need it. block.hpp has the rest.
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
  u64 events = 0;  // counts whatever another warp may be waiting for
  u32 polls = 0;   // counts the reads of global memory that were waits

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
  u32 arrivals;  // Warp::copy_arrivals when it began
};

/// Why a warp gave up its turn.
struct Wait {
  enum class For : u8 { nothing, mbarrier, warpgroup, cluster, registers };

  For what = For::nothing;
  u32 address = 0;  // of an mbarrier
  u32 pc = 0;
};

/// A read of global memory that a warp keeps making, with the same result.
struct Poll {
  const Op* op = nullptr;
  u64 address = 0;
  u64 value = 0;
  int lane = 0;
  u32 repeats = 0;
  u32 others = 0;  // the reads that came between it and now
};

struct Warp {
  BlockState* block = nullptr;
  u32 index = 0;  // within the block
  Mask live = 0;  // the lanes that have not exited
  std::vector<Plane> registers;
  std::vector<std::byte> local;  // lane after lane
  std::vector<PendingCopy> copies;
  std::array<u32, kLanes> committed_groups{};
  u32 copy_arrivals = 0;  // counts its cp.async.mbarrier.arrive
  u64 clock = 0;
  u32 loops_left = 0;  // backward branches, before its turn ends
  Wait wait;
  Poll poll;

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
