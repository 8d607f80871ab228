// Runs the warps of one block in turn, through branches and barriers.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/paths.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

class Scheduler {
 public:
  Scheduler(BlockState& block, const Launch& launch);

  /// `turn` is the block's place in the order of the launch.
  void run_block(u64 turn, const Dim3& index);

 private:
  static constexpr int kBarriers = 16;

  struct Context {
    Warp warp;
    Mask live = 0;
    Paths paths;
    u32 long_turns = 0;  // turns in a row that were cut short
    std::array<Mask, kBarriers> arrived{};
  };

  struct Barrier {
    u32 expected = 0;  // threads; 0 for all that are alive
    u32 votes = 0;
    bool in_use = false;
  };

  void start(Context& context);
  /// Returns whether the warp could run at all.
  bool take_turn(Context& context);
  /// Runs until the path waits, diverges, ends or has used up `loops`.
  void run_path(Context& context, Path path, u32& loops);
  /// Those of the lanes for which the op's guard holds.
  Mask pass_guard(Warp& warp, const Op& op, Mask lanes);
  /// Deals with an op that is not Flow::next. Returns whether the path goes on, at `path.pc`.
  bool steer(Context& context, Path& path, Mask active);
  bool gather(Context& context, Path& path);
  bool release_warp_syncs(Context& context) const;
  /// Tells the sanitizer of lanes that go on from a warp-wide instruction.
  void watch_exchange(Context& context, u32 pc, Mask lanes) const;
  /// Tells the sanitizer of lanes that leave a __syncwarp, with the member mask of each.
  void watch_warp_sync(const Context& context, Mask lanes, const Plane& members) const;
  void arrive(Context& context, const Path& path);
  void release_barrier(u32 id);
  [[noreturn]] void report_deadlock() const;
  [[nodiscard]] std::string where(const Context& context, u32 pc, int lane) const;

  BlockState& block_;
  const Launch& launch_;
  const std::vector<Op>& ops_;
  Sanitizer* sanitizer_;  // may be null
  Dim3 block_index_;
  std::vector<Context> contexts_;
  std::array<Barrier, kBarriers> barriers_;
};

}  // namespace ptxemu
