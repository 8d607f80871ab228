// Which accesses of a launch are ordered before which threads: happens-before.
//
// One clock ticks at every barrier and fence. A thread knows its own past, everything in its block
// before the last barrier that the whole block passed, and a list of further facts. Most kernels
// never have any.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

/// Warps are numbered through the launch, this many for each block in the order that they run.
inline constexpr u32 kWarpsPerBlock = 32;

/// What these lanes of these warps did before this time.
struct Fact {
  u32 first_warp;
  u32 warps;  // one, or a whole block's
  Mask lanes;
  u32 time;
};

/// In the order of their blocks. Null for none; shared by the threads that know the same.
using Facts = std::shared_ptr<const std::vector<Fact>>;

class Order {
 public:
  explicit Order(u32 warps) : known_(std::size_t{warps} * kLanes) {}

  void start_block();

  [[nodiscard]] u32 now() const { return now_; }
  [[nodiscard]] u32 first_warp() const { return first_warp_; }

  /// The lanes of `other`, a launch-wide number, whose accesses at `time` come before the present
  /// of a thread of this block.
  [[nodiscard]] Mask ordered_lanes(u32 other, u32 time, u32 warp, int lane) const {
    if (other >= first_warp_ && time < floor_) return kAllLanes;
    const Mask own = other == first_warp_ + warp ? Mask{1} << lane : 0;
    const Facts& facts = known_[warp * kLanes + lane];
    return facts ? own | lanes_in(*facts, other, time) : own;
  }

  /// The two halves of a barrier: `meeting` gathers what its members know, and they leave with it.
  void arrive(Facts& meeting, u32 warp, Mask lanes);
  void leave(const Facts& meeting, u32 warp, Mask lanes);

  /// For a barrier that every living thread of the block waits at, before they leave it.
  void close_epoch(Facts& meeting);

  void fence(Scope scope);

  /// An atomic or volatile write passes on what a fence in this block came after. Which thread
  /// fenced is not asked, since kernels in use fence on either side of their barrier. It
  /// reaches other blocks only if the write and the fence both have the device as their scope.
  void release(const std::byte* flag, Scope scope, u32 warp, int lane);

  /// An atomic or volatile read learns it, with or without a fence: NVIDIA's own samples have none.
  /// It learns from other blocks only if its scope is the device.
  void acquire(const std::byte* flag, Scope scope, u32 warp, int lane);

 private:
  /// The lanes of an instruction mostly repeat one join.
  struct Memo {
    Facts a;
    Facts b;
    Facts result;
  };

  /// What a thread last had to release, and what that came from.
  struct Offer {
    Facts known;
    u32 warp = 0;
    u32 floor = 0;
    u32 fence = 0;
    Facts facts;
  };

  /// The flags of one scope, and what has been released through each.
  struct Flags {
    u32 fence = 0;  // when this block last fenced at this scope or a wider one; 0 for never
    std::unordered_map<const std::byte*, Facts> published;
    Offer offer;
    Memo released;
    Memo acquired;
  };

  void release_to(Flags& flags, const std::byte* flag, u32 warp, int lane);
  void acquire_from(Flags& flags, const std::byte* flag, u32 warp, int lane);
  static Mask lanes_in(const std::vector<Fact>& facts, u32 warp, u32 time);
  static const Facts& join(Memo& memo, const Facts& a, const Facts& b);

  u32 now_ = 0;
  u32 floor_ = 0;
  u32 first_warp_ = 0;
  std::vector<Facts> known_;
  Flags block_flags_;
  Flags device_flags_;
};

}  // namespace ptxemu
