// What a caller may choose about an emulated run. The same value goes from the command line,
// through the worker and the runtime's stand-in, to each launch.
#pragma once

#include <cstdint>

#include "gpu/emulator/poison.hpp"

namespace ptxemu {

/// The sanitizer reports no more. One missing barrier makes races between several pairs of lines,
/// and there is room for more than those, so that a known race does not hide a new one.
inline constexpr int kMostHazardsOfAKind = 32;

struct Settings {
  /// Decides the order of blocks and of warps. The same seed gives the same bits.
  std::uint64_t schedule_seed = 0;
  bool fuse = true;    // whether mul and add are fused where PTX allows it
  double seconds = 0;  // after which kernels are stopped; 0 for never
  bool sanitize = true;
  Poison poison = Poison::nan;
  int threads = 1;  // that a launch may use. They change nothing but its speed
};

}  // namespace ptxemu
