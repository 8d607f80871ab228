// What the race detector remembers of each cell of memory.
#pragma once

#include <array>
#include <vector>

#include "gpu/emulator/access.hpp"

namespace ptxemu {

/// An access by some lanes of one warp, or by asynchronous work. For a copy that completes on an
/// mbarrier, `lanes` is one more than the number, in its cluster, of the thread that started it.
struct Stamp {
  static constexpr u32 kInFlight = ~u32{0};  // the time of a cp.async until its wait

  /// `whole_warp` marks a read that has ended before any of its warp's lanes go on.
  static u32 step_of(u32 pc, Access access, Scope scope, bool whole_warp) {
    return pc << 8 | u32(access) << 4 | u32(scope) << 1 | u32(whole_warp);
  }

  [[nodiscard]] u32 pc() const { return step >> 8; }
  [[nodiscard]] Access access() const { return Access(step >> 4 & 15); }
  [[nodiscard]] Scope scope() const { return Scope(step >> 1 & 7); }
  [[nodiscard]] bool whole_warp() const { return (step & 1) != 0; }

  u32 warp = 0;    // launch-wide
  Mask lanes = 0;  // none if there was no access
  u32 time = 0;
  u32 step = 0;  // one word, so that a stamp is copied in one piece
};

enum class Role : u8 {
  write,
  update,
  block_update,
  read,
  other_read,
  atomic_read,
  other_atomic_read
};

/// Cells start large and are halved as smaller accesses come. A role takes memory once it is used.
class ShadowPage {
 public:
  static constexpr u32 kBytes = 2048;
  static constexpr std::size_t kRoles = 7;

  void clear() {
    has_atomics = false;
    shift_ = kFirstShift;
    for (std::vector<Stamp>& stamps : roles_) stamps.clear();
  }

  /// Makes the cells small enough for an access.
  void fit(u32 bytes) {
    const u32 shift = std::countr_zero(bytes);
    if (shift >= shift_) [[likely]] {
      return;
    }
    for (std::vector<Stamp>& stamps : roles_) {
      if (stamps.empty()) continue;
      stamps.resize(kBytes >> shift);
      for (std::size_t cell = stamps.size(); cell-- > 0;) {
        stamps[cell] = stamps[cell >> (shift_ - shift)];
      }
    }
    shift_ = shift;
  }

  /// A cell has 2 to this power bytes.
  [[nodiscard]] u32 shift() const { return shift_; }

  [[nodiscard]] const Stamp& get(Role role, u32 cell) const {
    static constexpr Stamp kNone;
    const std::vector<Stamp>& stamps = roles_[static_cast<u8>(role)];
    return stamps.empty() ? kNone : stamps[cell];
  }

  Stamp& at(Role role, u32 cell) {
    std::vector<Stamp>& stamps = roles_[static_cast<u8>(role)];
    if (stamps.empty()) [[unlikely]] {
      stamps.resize(kBytes >> shift_);
    }
    return stamps[cell];
  }

  bool has_atomics = false;  // most pages have none, which saves looking at their roles

 private:
  static constexpr u32 kFirstShift = 4;

  u32 shift_ = kFirstShift;
  std::array<std::vector<Stamp>, kRoles> roles_;
};

}  // namespace ptxemu
