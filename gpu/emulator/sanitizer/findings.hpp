// The hazards of one launch. The first few of each kind are kept, and each pair of lines once.
#pragma once

#include <set>

#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/sanitizer/races.hpp"

namespace ptxemu {

inline constexpr u32 kNowhere = ~u32{0};

/// What makes two hazards the same.
struct HazardKey {
  HazardKind kind;
  u32 pc;
  u32 other_pc = kNowhere;

  auto operator<=>(const HazardKey&) const = default;
};

/// Any thread may call the const members.
class Findings {
 public:
  Findings(const Program& program, const Launch& launch);

  /// Whether to add() it. It is not new afterwards.
  bool is_new(const HazardKey& key);
  void add(Hazard hazard);

  /// Describes the first of these lanes at an instruction. `warp` counts across the whole launch.
  [[nodiscard]] Site site(std::string_view action, u32 warp, Mask lanes, u32 pc) const;

  /// `place` says where in memory the two meet.
  [[nodiscard]] Hazard race(const Race& race, std::string_view place) const;

  [[nodiscard]] Hazard unwritten(const Accesses& accesses, u32 warp, int lane,
                                 std::string_view place) const;

 private:
  [[nodiscard]] Site site(const Stamp& stamp) const;

  const Program& program_;
  const Launch& launch_;
  std::set<HazardKey> seen_ops_;
  std::set<std::tuple<HazardKind, std::string, std::string>> seen_lines_;
  std::array<int, 4> found_{};  // of each kind
};

}  // namespace ptxemu
