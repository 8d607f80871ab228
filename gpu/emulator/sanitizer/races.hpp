// Finds accesses to the same bytes that nothing orders, of which one is a write. Each cell of
// memory remembers its last write, an atomic update of each scope, two plain reads and two atomic
// ones, so that a race shows whichever of its sides runs first.
#pragma once

#include <functional>
#include <unordered_map>

#include "gpu/emulator/sanitizer/order.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

/// An access by some lanes of one warp.
struct Stamp {
  static constexpr u32 kInFlight = ~u32{0};  // the time of a cp.async until its wait

  u32 warp = 0;    // launch-wide
  Mask lanes = 0;  // none if there was no access
  u32 time = 0;
  u32 pc : 24 = 0;
  Access access : 5 = Access::read;
  Scope scope : 2 = Scope::none;
  bool whole_warp : 1 = false;  // a read that has ended before any of its warp's lanes go on
};

class RaceDetector {
 public:
  /// Is given the earlier access, reduced to the lanes that race, and the present one.
  using Report = std::function<void(const Stamp&, const Stamp&, const Touch&)>;

  RaceDetector(const Order& order, const BlockState& block, Report report);

  void start_block();

  /// Returns whether the launch had written all of those bytes before.
  bool access(const Warp& warp, const Touch& touch, u32 pc);

  /// The wait for a cp.async has returned.
  void land(const Warp& warp, const PendingCopy& copy);

 private:
  enum class Role : u8 {
    write,
    update,
    block_update,
    read,
    other_read,
    atomic_read,
    other_atomic_read
  };
  static constexpr std::size_t kRoles = 7;

  /// Cells start large and are halved as smaller accesses come. A role takes memory once it is
  /// used.
  class Page {
   public:
    static constexpr u32 kBytes = 2048;

    void clear();
    /// Makes the cells small enough for an access.
    void fit(u32 bytes);
    void note_atomic() { has_atomics_ = true; }
    [[nodiscard]] u32 shift() const { return shift_; }

    [[nodiscard]] Stamp get(Role role, u32 cell) const {
      const std::vector<Stamp>& stamps = roles_[static_cast<u8>(role)];
      return stamps.empty() ? Stamp{} : stamps[cell];
    }
    Stamp& at(Role role, u32 cell);
    [[nodiscard]] bool has_atomics() const { return has_atomics_; }

   private:
    static constexpr u32 kFirstShift = 4;

    u32 shift_ = kFirstShift;
    bool has_atomics_ = false;  // most pages have none, which saves looking at their roles
    std::array<std::vector<Stamp>, kRoles> roles_;
  };

  /// One lane's access to one cell.
  struct Visit {
    const Touch& touch;
    Stamp stamp;
    u32 warp;  // within the block
    Page& page;
    u32 cell;
    u32 offset;  // of the cell within the access
  };

  Page& page_of(Space space, u64 address);
  /// Those of an earlier access's lanes that are not ordered before this one.
  [[nodiscard]] Mask unordered(const Stamp& earlier, const Visit& visit) const;
  void check(Role role, const Visit& visit) const;
  void check_last_write(const Visit& visit) const;
  void check_updates(const Visit& visit) const;
  void check_reads(const Visit& visit) const;
  [[nodiscard]] bool repeats(const Stamp& earlier, const Visit& visit) const;
  void remember_read(Role latest, Role older, const Visit& visit) const;
  void read(const Visit& visit) const;
  void write(const Visit& visit) const;
  void update(const Visit& visit) const;

  const Order& order_;
  const BlockState& block_;
  Report report_;
  std::vector<Page> shared_;
  std::unordered_map<u64, Page> global_;
  std::pair<u64, Page*> last_global_;  // no allocation is on page 0
  std::array<const Warp*, kWarpsPerBlock> warps_{};
};

}  // namespace ptxemu
