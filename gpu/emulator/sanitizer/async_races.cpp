// The race detector's view of bulk copies and products. They reach memory by the asynchronous
// proxy, so a thread's earlier access is ordered before them only through a proxy fence.

#include <cstring>

#include "gpu/emulator/sanitizer/races.hpp"

namespace ptxemu {

class RaceDetector::AsyncVisit {
 public:
  AsyncVisit(const RaceDetector& detector, const Issue& issue, Access kind, Space space)
      : detector_(detector),
        issue_(issue),
        kind_(kind),
        fenced_(space == Space::shared ? Actor::shared_fenced : Actor::global_fenced),
        stamp_{issue.actor, issue.actor_lanes, issue.actor_time,
               Stamp::step_of(issue.pc, kind, kind == Access::atomic ? Scope::device : Scope::none,
                              false)} {}

  /// Returns whether the cell had been written.
  bool visit(ShadowPage& page, u32 cell, u64 address) {
    bool was_written = check(Role::write, page, cell, address);
    if (page.has_atomics) was_written |= check_atomics(page, cell, address);
    if (kind_ == Access::read) {
      Stamp& last = page.at(Role::read, cell);
      if (last.lanes != 0 && last.warp != stamp_.warp) page.at(Role::other_read, cell) = last;
      last = stamp_;
      return was_written;
    }
    check(Role::read, page, cell, address);
    check(Role::other_read, page, cell, address);
    page.has_atomics |= kind_ == Access::atomic;
    page.at(kind_ == Access::atomic ? Role::update : Role::write, cell) = stamp_;
    return was_written;
  }

 private:
  /// Returns whether the cell has had such an access. Neighbouring cells mostly had the same one.
  bool check(Role role, const ShadowPage& page, u32 cell, u64 address) {
    const Stamp& earlier = page.get(role, cell);
    if (earlier.lanes == 0) return false;
    Stamp& judged = judged_[static_cast<u8>(role)];
    if (std::memcmp(&earlier, &judged, sizeof judged) != 0) [[unlikely]] {
      judged = earlier;
      judge(earlier, role == Role::write, address);
    }
    return true;
  }

  [[gnu::noinline]] bool check_atomics(const ShadowPage& page, u32 cell, u64 address) {
    if (kind_ == Access::write) {
      check(Role::atomic_read, page, cell, address);
      check(Role::other_atomic_read, page, cell, address);
    }
    const bool was_updated = kind_ == Access::atomic ? page.get(Role::update, cell).lanes != 0
                                                     : check(Role::update, page, cell, address);
    return check(Role::block_update, page, cell, address) || was_updated;
  }

  [[nodiscard]] Mask known(u32 actor, u32 time) const {
    return issue_.known ? Past::lanes_in(*issue_.known, actor, time) : 0;
  }

  /// The lanes of an earlier access that barriers order before the threads which began this work.
  [[nodiscard]] Mask ordered(const Stamp& earlier) const {
    if (earlier.time == Stamp::kInFlight) return 0;
    const Past past{.warp = issue_.warp, .floor = issue_.floor};
    if (past.is_before_epoch(earlier.warp, earlier.time)) return kAllLanes;
    const Mask of_own_warp = earlier.whole_warp() ? kAllLanes : issue_.lanes;
    const bool is_own = earlier.warp == issue_.warp && earlier.time < issue_.time;
    return known(earlier.warp, earlier.time) | (is_own ? of_own_warp : 0);
  }

  /// The lanes of one write all wrote the same, so it is enough to come after one of them.
  [[gnu::noinline]] void judge(Stamp earlier, bool is_write, u64 address) const {
    if (earlier.warp == stamp_.warp && earlier.time == stamp_.time) {
      return;  // a box may overlap itself
    }
    const auto covers = [&](Mask lanes) {
      const bool one_is_enough = is_write || earlier.whole_warp();
      return one_is_enough ? (earlier.lanes & lanes) != 0 : (earlier.lanes & ~lanes) == 0;
    };
    // FlashAttention-3 and CUTLASS give the target of a cp.async to wgmma with no fence.
    const bool needs_fence =
        issue_.is_by_async_proxy && is_warp(earlier.warp) && earlier.access() != Access::copy;
    if (covers(needs_fence ? known(earlier.warp + u32(fenced_), earlier.time) : ordered(earlier))) {
      return;
    }
    detector_.report_({earlier, stamp_, address, needs_fence && covers(ordered(earlier))});
  }

  const RaceDetector& detector_;
  const Issue& issue_;
  Access kind_;
  Actor fenced_;
  Stamp stamp_;
  std::array<Stamp, ShadowPage::kRoles> judged_{};
};

std::optional<u64> RaceDetector::access(const Issue& issue, Access kind, Space space,
                                        std::span<const u64> pieces, u32 bytes) {
  AsyncVisit visit(*this, issue, kind, space);
  std::optional<u64> unwritten;
  for (const u64 address : pieces) {
    ShadowPage& page = page_of(space, address);
    page.fit(bytes);
    const u32 first = address % ShadowPage::kBytes >> page.shift();
    const u32 end = first + (bytes >> page.shift());
    for (u32 cell = first; cell < end; ++cell) {
      if (!visit.visit(page, cell, address)) unwritten = address;
    }
  }
  return unwritten;
}

}  // namespace ptxemu
