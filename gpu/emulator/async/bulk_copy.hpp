// Bulk copies: one thread moves a run of bytes or a box of a tensor, and goes on before that is
// done.
//
// A load reads its source at once, and its target holds NaN until its mbarrier completes. A store
// reads its source only at the wait that covers it, and writes only at a wait without .read, or
// when its block exits.
#pragma once

#include <list>

#include "gpu/emulator/async/mbarrier.hpp"
#include "gpu/emulator/async/tensor_map.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

/// The global side of a copy, and how it is laid out in shared memory.
struct Extent {
  std::vector<Piece> pieces;
  Type element = Type::b8;
  u32 alignment = kPieceBytes;  // of the shared address
  u32 swizzle_width = kPieceBytes;
  bool fills_with_nan = false;
};

/// The shared address of each piece. Throws Fault if they are out of bounds or misaligned.
std::vector<u64> places_of(Block& block, u32 offset, const Extent& extent);

/// Where a copy goes in one block, and the mbarrier there that it completes on.
struct Target {
  Block* block;
  u32 offset;
  u32 mbarrier;
};

/// Sends the data of `delivery` to its places in a target. Returns its start, if the sanitizer is
/// on.
std::shared_ptr<const Issue> send(const Warp& warp, int lane, const Target& target,
                                  Delivery delivery);

/// Copies from global memory to each target.
void start_load(Warp& warp, const Op& op, int lane, const Extent& from,
                std::span<const Target> targets);

/// The stores and reductions to global memory that the threads of one warp have started.
class BulkStores {
 public:
  /// The lanes all ask for the same. `update` is that of a reduction.
  void start(Warp& warp, const Op& op, Mask lanes, u32 offset, Extent to, AtomicUpdate update);
  void commit(Mask lanes);
  /// Completes all but the newest `pending` groups of each lane, or only their reads.
  void wait(Warp& warp, const Op& op, Mask lanes, u32 pending, bool only_reads);
  void finish(Warp& warp);

 private:
  struct Store {
    const Op* op;
    Mask lanes;
    u32 group;
    std::vector<u64> places;  // until it has read them
    Extent to;                // until it has written
    AtomicUpdate update;
    std::vector<std::byte> data;
    std::shared_ptr<const Issue> reading;
    std::shared_ptr<const Issue> writing;
  };

  static void read(Warp& warp, Store& store);
  static void write(Warp& warp, Store& store);

  std::list<Store> unread_;
  std::list<Store> unfinished_;
  std::array<u32, kLanes> committed_{};
};

}  // namespace ptxemu
