// Divergence: which lanes of a warp are at which instruction.
#pragma once

#include <optional>
#include <vector>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

/// Lanes that run together.
struct Path {
  enum class State : u8 {
    ready,
    gathering,   // at a warp-wide instruction that other lanes have yet to reach
    at_barrier,  // at a block-wide barrier
  };

  u32 pc = 0;
  Mask lanes = 0;
  State state = State::ready;
  u8 barrier = 0;
};

/// The paths of one warp, other than the one that is running.
class Paths {
 public:
  /// Lanes that come to the same instruction are joined.
  void add(const Path& path);

  /// Removes the ready path that is furthest behind, which is how diverged lanes meet again.
  /// With a `skip` it takes a later one instead, so that lanes that spin cannot starve the rest.
  std::optional<Path> take(u32 skip = 0);

  /// The first instruction after `pc` at which other lanes could be joined.
  [[nodiscard]] u32 next_meeting(u32 pc) const;

  /// Removes and returns the paths in a state.
  std::vector<Path> take_all(Path::State state);

  [[nodiscard]] bool empty() const { return paths_.empty(); }
  [[nodiscard]] const std::vector<Path>& all() const { return paths_; }

 private:
  std::vector<Path> paths_;  // in order of pc
};

}  // namespace ptxemu
