// Watches one launch: the scheduler tells it of each instruction and barrier, and the instructions
// of each access. What it finds does not stop the kernel, so that the numbers are judged too.
#pragma once

#include <map>
#include <set>

#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/sanitizer/counters.hpp"
#include "gpu/emulator/sanitizer/races.hpp"
#include "gpu/emulator/sanitizer/registers.hpp"

namespace ptxemu {

/// Some lanes of one warp at one op.
struct Party {
  u32 warp;  // within the block
  Mask lanes;
  u32 pc;
};

class Sanitizer {
 public:
  /// What it finds is added to the launch's observations.
  Sanitizer(const BlockState& block, const Launch& launch);

  void start_block(const Dim3& index);
  void issue(u32 pc) { counters_.issue(pc); }
  void skip() { counters_.skip(); }
  void finish();

  void touch(const Warp& warp, const Touch& touch);
  void land(const Warp& warp, const PendingCopy& copy) { races_.land(warp, copy); }
  void fence(Scope scope) { order_.fence(scope); }
  void shuffle_from_absent(const Warp& warp, int lane, int from);
  /// For an op that uses an unset register. Its guard holds in the `active` lanes.
  void use_registers(const Party& party, Mask active);

  /// Lanes that have exited are waited for by nobody. `absent` are those that the party named.
  void check_members(const Party& party, const Plane& members, Mask absent);
  void sync_warp(u32 warp, Mask lanes);

  void arrive(u32 barrier, const Party& party);
  /// `live` has each warp's lanes that have not exited.
  void release(u32 barrier, bool whole_block, std::span<const Mask> live);

 private:
  static constexpr u32 kNowhere = ~u32{0};

  struct Barrier {
    Facts facts;
    std::vector<Party> parties;
  };

  bool check_global(const Warp& warp, const Touch& touch);
  bool check_local(const Warp& warp, const Touch& touch);
  void check_same_barrier(std::span<const Party> parties, bool whole_block);
  void check_bypass(const Party& party, u32 warp, Mask exited);
  void report_race(const Stamp& earlier, const Stamp& later, const Touch& touch);

  /// Whether to report it: the first few of each kind are, and each pair of source lines once.
  bool is_new(HazardKind kind, u32 pc, u32 other_pc = kNowhere);
  void add(HazardKind kind, std::string message, std::vector<Site> sites);
  /// Describes the first of these lanes at an instruction. `warp` counts across the whole launch.
  [[nodiscard]] Site site(std::string_view action, u32 warp, Mask lanes, u32 pc) const;
  [[nodiscard]] Site site(std::string_view action, const Party& party) const;
  [[nodiscard]] Site site(const Warp& warp, const Touch& touch) const;

  const BlockState& block_;
  const Launch& launch_;
  Observations& observations_;
  u32 warps_;
  Order order_;
  RaceDetector races_;
  RegisterWatch registers_;
  Counters counters_;
  std::vector<Dim3> blocks_;         // in the order that they ran
  std::vector<u32> last_access_;     // the op of each thread's latest
  std::vector<bool> local_written_;  // thread after thread
  std::map<u32, Barrier> barriers_;
  std::map<std::pair<u32, u32>, bool> lies_after_;
  std::set<std::tuple<HazardKind, u32, u32>> seen_ops_;
  std::set<std::tuple<HazardKind, std::string, std::string>> seen_lines_;
  std::array<int, 4> found_{};          // of each kind
  std::map<u32, Site> register_reads_;  // the first few ops that read an unwritten register
};

}  // namespace ptxemu
