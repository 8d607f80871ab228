// Finds accesses to the same bytes that nothing orders, of which one is a write. Each cell of
// memory remembers its last write, an atomic update of each scope, two plain reads and two atomic
// ones, so that a race shows whichever of its sides runs first.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "gpu/emulator/sanitizer/order.hpp"
#include "gpu/emulator/sanitizer/shadow.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

struct Race {
  Stamp earlier;  // reduced to the lanes that race
  Stamp later;
  u64 address;
  bool lacks_only_proxy_fence = false;
};

/// Watches global memory, or the shared memory of one block at a time.
class RaceDetector {
 public:
  using Report = std::function<void(const Race&)>;

  RaceDetector(const Program& program, Report report, std::size_t shared_bytes = 0);

  void start_block();

  /// Looks at some of the lanes, and returns those with bytes that the launch had not written.
  Mask access(const Accesses& accesses, Mask lanes, const Past& past);

  /// The same for an asynchronous copy or product, on pieces of this many bytes. Returns the
  /// address of one with bytes that the launch had not written, if there is one.
  std::optional<u64> access(const Issue& issue, Access kind, Space space,
                            std::span<const u64> pieces, u32 bytes);

  /// Makes the pending copies of a warp known, before it starts one.
  void note_copies(const Warp& warp) { warps_[warp.index] = &warp; }

  /// The wait for a cp.async to this address of shared memory has returned.
  void land(u32 address, const PendingCopy& copy, const Past& past);

 private:
  class Visit;
  class AsyncVisit;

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

inline ShadowPage& RaceDetector::page_of(Space space, u64 address) {
  const u64 index = address / ShadowPage::kBytes;
  if (space == Space::shared) return shared_[index];
  auto& [known, page] = recent_[index % recent_.size()];
  if (known != index) [[unlikely]] {
    known = index;
    page = &global_[index];
  }
  return *page;
}

}  // namespace ptxemu
