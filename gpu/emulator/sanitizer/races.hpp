// Finds accesses to the same bytes that nothing orders, of which one is a write. Each cell of
// memory remembers its last write, an atomic update of each scope, two plain reads and two atomic
// ones, so that a race shows whichever of its sides runs first.
#pragma once

#include <functional>
#include <unordered_map>

#include "gpu/emulator/sanitizer/order.hpp"
#include "gpu/emulator/sanitizer/shadow.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

/// Watches global memory, or the shared memory of one block at a time.
class RaceDetector {
 public:
  /// Is given the earlier access, reduced to the lanes that race, and the present one.
  using Report = std::function<void(const Stamp& earlier, const Stamp& later, u64 address)>;

  RaceDetector(const Program& program, Report report, std::size_t shared_bytes = 0);

  void start_block();

  /// Looks at some of the lanes, and returns those with bytes that the launch had not written.
  Mask access(const Accesses& accesses, Mask lanes, const Past& past);

  /// Makes the pending copies of a warp known, before it starts one.
  void note_copies(const Warp& warp) { warps_[warp.index] = &warp; }

  /// The wait for a cp.async to this address of shared memory has returned.
  void land(u32 address, const PendingCopy& copy, const Past& past);

 private:
  class Visit;

  ShadowPage& page_of(Space space, u64 address);
  template <void (Visit::*Step)() const>
  Mask visit_lanes(const Accesses& accesses, Mask lanes, const Past& past, Stamp stamp);

  const Program& program_;
  Report report_;
  std::vector<ShadowPage> shared_;
  std::unordered_map<u64, ShadowPage> global_;
  /// The pages that were last looked up, by the low bits of their numbers. None is page 0.
  std::array<std::pair<u64, ShadowPage*>, 64> recent_{};
  std::array<const Warp*, kWarpsPerBlock> warps_{};
};

}  // namespace ptxemu
