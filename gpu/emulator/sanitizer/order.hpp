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

inline constexpr u32 kWarpsPerBlock = 32;

/// Whatever acts on memory has a number, and each block of a launch has this many. Its warps come
/// first. Asynchronous work is not ordered by the barriers that order them, so its numbers are
/// apart.
inline constexpr u32 kActorsPerBlock = 256;

/// Where each kind of number starts. The first five have one for each warp.
enum class Actor : u8 {
  warp = 0,
  shared_fenced = 32,  // its accesses to shared memory, as the asynchronous proxy sees them
  global_fenced = 64,  // and those to global memory
  store_reads = 96,    // its bulk stores, as they read their source
  store_writes = 128,  // and as they write
  warpgroup = 160,     // the products of each
  mbarrier = 168,      // the copies that complete on each
};

inline u32 block_of_actor(u32 actor) {
  return actor / kActorsPerBlock;
}
inline bool is_warp(u32 actor) {
  return actor % kActorsPerBlock < kWarpsPerBlock;
}

/// What these lanes of these warps did before this time.
struct Fact {
  u32 first_warp;
  u32 warps;  // one, or a whole block's
  Mask lanes;
  u32 time;
};

/// In the order of their blocks. Null for none; shared by the threads that know the same.
using Facts = std::shared_ptr<const std::vector<Fact>>;

/// The facts, and one more.
Facts with_fact(const Facts& facts, const Fact& fact);

/// What the lanes of one warp come after, at one instruction. All numbers are launch-wide.
struct Past {
  u32 warp = 0;
  u32 now = 0;
  u32 floor = 0;                 // the last barrier that the whole block passed
  const Facts* facts = nullptr;  // for each lane; null if none has any

  [[nodiscard]] bool is_before_epoch(u32 other, u32 time) const {
    return time < floor && other - warp / kActorsPerBlock * kActorsPerBlock < kWarpsPerBlock;
  }

  /// The lanes of `other` whose accesses at `time`, since that barrier, come before a lane.
  [[nodiscard]] Mask ordered_lanes(u32 other, u32 time, int lane) const {
    const Mask own = other == warp ? Mask{1} << lane : 0;
    return facts != nullptr && facts[lane] ? own | lanes_in(*facts[lane], other, time) : own;
  }

  static Mask lanes_in(const std::vector<Fact>& facts, u32 other, u32 time);
};

/// The start of an asynchronous copy or product, and what the threads that started it came after.
struct Issue {
  u32 pc = 0;
  u32 warp = 0;
  Mask lanes = 0;
  u32 floor = 0;
  u32 time = 0;
  Facts known;
  u32 actor = 0;  // as which it acts
  Mask actor_lanes = 0;
  u32 actor_time = 0;  // for a product, when the first of its four warps started it
  bool is_by_async_proxy = true;
};

/// What the blocks that one thread runs have in common.
struct Timeline {
  u32 now = 0;
  std::unordered_map<const std::byte*, Facts> published;  // through each flag, to all blocks
};

class Order {
 public:
  Order(u32 warps, Timeline& timeline)
      : now_(timeline.now),
        known_(std::size_t{warps} * kLanes),
        block_flags_{.published = published_in_block_},
        device_flags_{.published = timeline.published} {}
  Order(const Order&) = delete;
  Order(Order&&) = delete;
  Order& operator=(const Order&) = delete;
  Order& operator=(Order&&) = delete;
  ~Order() = default;

  void start_block(u64 number);

  /// A time that is later than all before it.
  u32 tick() { return ++now_; }

  [[nodiscard]] u32 first_warp() const { return first_warp_; }

  /// It holds until the next barrier or flag.
  [[nodiscard]] Past past_of(u32 warp) const {
    const bool has_facts = (warps_with_facts_ >> warp & 1) != 0;
    return {first_warp_ + warp, now_, floor_,
            has_facts ? &known_[std::size_t{warp} * kLanes] : nullptr};
  }

  /// The two halves of a barrier: `meeting` gathers what its members know, and they leave with it.
  void arrive(Facts& meeting, u32 warp, Mask lanes);
  void leave(const Facts& meeting, u32 warp, Mask lanes);

  /// As arrive(), for a meeting that may be left after later barriers, or in another block.
  void publish(Facts& meeting, u32 warp, Mask lanes);
  /// As leave(), for lanes that may have learnt more since they arrived, or never arrived.
  void learn(const Facts& meeting, u32 warp, Mask lanes);
  /// All that any of the lanes knows beyond its own past.
  [[nodiscard]] Facts known_by(u32 warp, Mask lanes) const;

  /// A proxy fence lets asynchronous work see the accesses that the lanes come after.
  void fence_proxy(Actor fenced, u32 warp, Mask lanes);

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
    std::unordered_map<const std::byte*, Facts>& published;
    Offer offer;
    Memo released;
    Memo acquired;
  };

  void release_to(Flags& flags, const std::byte* flag, u32 warp, int lane);
  void acquire_from(Flags& flags, const std::byte* flag, u32 warp, int lane);
  static const Facts& join(Memo& memo, const Facts& a, const Facts& b);

  u32& now_;
  u32 floor_ = 0;
  u32 first_warp_ = 0;
  std::vector<Facts> known_;
  u32 warps_with_facts_ = 0;  // a bit for each
  std::unordered_map<const std::byte*, Facts> published_in_block_;
  Flags block_flags_;
  Flags device_flags_;
};

}  // namespace ptxemu
