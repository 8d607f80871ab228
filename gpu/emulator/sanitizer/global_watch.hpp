// The part of the sanitizer that the blocks of a launch share: it watches global memory, and
// collects what they find. It belongs to the thread whose turn it is.
#pragma once

#include <map>
#include <mutex>

#include "gpu/emulator/sanitizer/counters.hpp"
#include "gpu/emulator/sanitizer/findings.hpp"

namespace ptxemu {

class GlobalWatch {
 public:
  GlobalWatch(const Program& program, const Launch& launch, GlobalMemory& memory);

  /// Whether these are reads of an input, which need no check. Any thread may ask.
  [[nodiscard]] bool is_harmless(const Accesses& accesses) const;

  void check(const Accesses& accesses, const Past& past);

  /// The first few ops that read an unwritten register are noted.
  [[nodiscard]] bool wants_register_read(u32 pc) const {
    return register_reads_.size() < kMostHazardsOfAKind && !register_reads_.contains(pc);
  }
  void add_register_read(u32 pc, Site reader) { register_reads_.emplace(pc, std::move(reader)); }

  /// Each thread gives its own, when it has no more blocks to run.
  void add(const Counters& counters);

  /// Completes the launch's observations.
  void finish();

  Findings findings;

 private:
  /// Those of the lanes that lie in a region which the kernel may write.
  Mask check_regions(const Accesses& accesses, u32 warp);
  void check_written(const Accesses& accesses, Mask lanes, u32 warp);

  const Program& program_;
  Observations& observations_;
  GlobalMemory& memory_;
  RaceDetector races_;
  std::map<u32, Site> register_reads_;
  std::mutex counting_;
  Counters counters_;
};

}  // namespace ptxemu
