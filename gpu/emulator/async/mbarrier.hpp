// An mbarrier counts arrivals and bytes, and its phase advances when both reach zero.
//
// The copies that complete on it land only when a thread tests it and nothing else is missing,
// which is as late as they may.
#pragma once

#include <deque>

#include "gpu/emulator/access.hpp"
#include "gpu/emulator/sanitizer/async_watch.hpp"

namespace ptxemu {

struct Block;

/// Bytes on their way into the shared memory of an mbarrier's block.
struct Delivery {
  std::vector<u64> places;  // of each piece
  u32 piece_bytes = 16;
  std::shared_ptr<const std::vector<std::byte>> data;
  const Op* op = nullptr;
  AtomicUpdate update = nullptr;  // of a reduction, whose pieces are its elements
  bool is_by_async_proxy = true;
  std::shared_ptr<const Issue> issue;  // null without the sanitizer
};

class Mbarrier {
 public:
  Mbarrier(Block& block, u32 offset, u32 count);

  // Those that take a warp throw Fault on a count that a GPU could not hold.

  /// Raises the bytes that the present phase waits for, or lowers them.
  void expect_bytes(const Warp& warp, const Op& op, int lane, s64 bytes);
  /// Each of the lanes arrives so many times. With `drops`, later phases expect that many fewer.
  /// Returns the state before.
  u64 arrive(const Warp& warp, const Op& op, Mask lanes, u32 count, bool drops);
  /// Each of the lanes will arrive once its earlier cp.async have landed.
  void arrive_after_copies(Warp& warp, const Op& op, Mask lanes, bool adds_arrivals);
  void deliver(Delivery delivery);

  /// Whether the phase with this parity has completed. On a fresh barrier, that of parity 1 has.
  bool test(const Warp& warp, const Op& op, Mask lanes, u32 parity);

  static u32 parity_in(u64 state) { return state >> 32 & 1; }
  static u32 pending_in(u64 state) { return u32(state); }

  /// The start of a copy that has yet to land, if there is one and the sanitizer is on.
  [[nodiscard]] const Issue* oldest_delivery() const;
  /// Says what the present phase lacks.
  [[nodiscard]] std::string describe() const;

  BarrierHistory history;

 private:
  struct CopyArrival {
    Warp* warp;
    const Op* op;
    Mask lanes;
    u32 number;  // among its warp's
  };

  /// Lands what is in flight, if that completes the phase.
  void settle();
  void land(const CopyArrival& arrival);
  void land(const Delivery& delivery);
  void complete_if_due();
  void check_range(s64 count, std::string_view of) const;
  [[nodiscard]] std::string name() const;

  Block& block_;
  u32 offset_;
  u32 phase_ = 0;
  s64 expected_;
  s64 pending_;
  s64 bytes_ = 0;
  std::deque<Delivery> deliveries_;
  s64 bytes_in_flight_ = 0;
  std::deque<CopyArrival> copy_arrivals_;
  s64 arrivals_in_flight_ = 0;
};

}  // namespace ptxemu
