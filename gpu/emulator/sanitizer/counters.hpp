// Counts what a launch costs: instructions, sectors of global memory and conflicts of shared banks.
#pragma once

#include <span>

#include "gpu/emulator/access.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"

namespace ptxemu {

InstructionClass class_of(std::string_view mnemonic);

class Counters {
 public:
  explicit Counters(const Program& program)
      : program_(&program),
        issues_(program.ops.size()),
        skips_(program.ops.size()),
        conflicts_(program.ops.size()) {}

  /// A warp comes to an op, whether or not any lane passes its guard.
  void issue(u32 pc) {
    if (!global_.empty() || !shared_.empty()) tally();
    ++issues_[pc_ = pc];
  }

  /// No lane passed the guard of the op that was issued.
  void skip() { ++skips_[pc_]; }

  /// For each op, whether some thread has run it.
  [[nodiscard]] std::vector<bool> ran() const;

  [[nodiscard]] u32 pc() const { return pc_; }

  /// Accesses to global or shared memory.
  void touch(const Accesses& accesses);

  /// Counts the accesses of the op that was issued last.
  void tally();

  void add(const Counters& other);

  /// Adds what was counted to a kernel's totals, at the end of the launch.
  void add_to(KernelCounts& counts) const;

 private:
  struct Piece {
    u64 address;
    u32 bytes;
    int lane;
  };

  void tally_sectors();
  void tally_banks();
  static u32 conflicts_among(std::span<const Piece> pieces);

  const Program* program_;
  std::vector<u64> issues_;     // of each op
  std::vector<u64> skips_;      // likewise
  std::vector<u64> conflicts_;  // likewise
  u64 sectors_ = 0;
  u64 fewest_sectors_ = 0;
  u32 pc_ = 0;
  std::vector<Piece> global_;  // of the op in progress
  std::vector<Piece> shared_;
};

}  // namespace ptxemu
