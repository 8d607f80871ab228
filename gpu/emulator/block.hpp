// All the state of a resident block, with its asynchronous work and its place in a cluster.
#pragma once

#include <map>

#include "gpu/emulator/async/bulk_copy.hpp"
#include "gpu/emulator/async/mbarrier.hpp"
#include "gpu/emulator/async/warpgroup.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

/// A shared address from mapa has one more than its block's rank above this bit. A block's own
/// addresses have 0 there.
inline constexpr int kRankShift = 24;

inline u32 offset_of(u64 shared_address) {
  return u32(shared_address) % (1U << kRankShift);
}

struct Block;

/// What the blocks of a cluster share.
struct ClusterState {
  std::vector<Block*> blocks;  // by rank
  Facts arriving;              // what those who have arrived at its barrier know
  Facts released;              // and the same, when that last completed
};

struct Block : BlockState {
  /// A warp's part in its cluster's barrier and in its block's pool of registers.
  struct Standing {
    Mask arrived = 0;   // in the present phase
    Mask may_wait = 0;  // the lanes that have arrived and not waited since
    u32 registers = 0;
  };

  Block(BlockState state, ClusterState& of, u32 warp_count);
  // Its warps point to it.
  Block(const Block&) = delete;
  Block(Block&&) = delete;
  Block& operator=(const Block&) = delete;
  Block& operator=(Block&&) = delete;
  ~Block() = default;

  /// Forgets the block that was here before.
  void start();
  /// Lands what is still in flight, once the whole cluster has exited.
  void finish();

  /// The block whose memory a shared address names. Throws Fault if there is none.
  Block& owner_of(u32 address);
  /// The host bytes of its own shared memory. Throws Fault if they are out of bounds or misaligned.
  std::byte* shared_at(u32 offset, u32 bytes, u32 alignment, std::string_view what);

  /// Throws Fault unless one has been initialised at this offset.
  Mbarrier& mbarrier_at(u32 offset);
  Mbarrier& initialise_mbarrier(u32 offset, u32 count);

  /// What a warp that has given up its turn is waiting for.
  [[nodiscard]] std::string describe_wait(const Warp& warp) const;

  ClusterState& cluster;
  u32 rank;
  std::vector<Warp> warps;
  std::vector<Standing> standings;  // for each warp
  std::vector<BulkStores> stores;   // likewise
  std::vector<Warpgroup> warpgroups;
  std::map<u32, Mbarrier> mbarriers;  // by offset
  s64 spare_registers = 0;            // for each thread of one warp
};

inline Block& block_of(const Warp& warp) {
  return static_cast<Block&>(
      *warp.block);  // NOLINT(cppcoreguidelines-pro-type-static-cast-downcast)
}

inline Warpgroup& warpgroup_of(const Warp& warp) {
  return block_of(warp).warpgroups[warp.index / kWarpsPerGroup];
}

inline Party party_of(const Warp& warp, const Op& op, Mask lanes) {
  return {warp.index, lanes, warp.block->program.pc_of(op)};
}

/// The sanitizer's view of a block's asynchronous work, or null if it is off.
AsyncWatch* watch_of(const BlockState& block);

}  // namespace ptxemu
