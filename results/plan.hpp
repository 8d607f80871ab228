// The result of `attncheck plan`, and its writers. All of it is arithmetic, and none is measured.
#pragma once

#include "oracle/problem.hpp"
#include "results/measurement.hpp"

namespace attncheck {

/// The forward pass, with so many query rows in a block.
struct TilePlan {
  Index tile = 0;
  Index blocks = 0;
  double waves = 0;       // at one block on each multiprocessor
  double tail_waste = 0;  // the share of the tiles' rows that lie past the end
};

struct LaunchPlan {
  KernelLaunch launch;
  bool backward = false;
  Index resident = 0;           // blocks on one multiprocessor
  std::string_view limited_by;  // which resource
  double occupancy = 0;
  double waves = 0;
};

struct SplitAdvice {
  bool pays = false;
  std::string why;
};

struct Plan {
  Problem problem;
  std::string device;
  DeviceLimits limits;
  std::vector<TilePlan> tiles;
  SplitAdvice split;

  // Of the bundled kernel.
  std::vector<LaunchPlan> launches;
  std::string why_no_launches;
  Index splits = 0;
  std::array<std::uint64_t, 2> workspace_bytes{};  // forward and backward

  double share = 0;    // of a step's time, that attention takes
  double speedup = 0;  // of attention

  /// How many times faster a whole step gets, by Amdahl's law.
  [[nodiscard]] double step_gain() const { return 1 / (1 - share + share / speedup); }
  [[nodiscard]] double step_ceiling() const { return 1 / (1 - share); }
  [[nodiscard]] Index blocks_by_head() const { return problem.batch * problem.heads; }
};

std::string format_plan(const Plan& plan);
std::string plan_json(const Plan& plan);

}  // namespace attncheck
