// Runs the warps of one block in turn, through branches and barriers.
#pragma once

#include <array>
#include <random>
#include <string>
#include <vector>

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/paths.hpp"

namespace ptxemu {

class Scheduler {
 public:
  Scheduler(Block& block, const Launch& launch);

  /// `place` is the block's in the order of the launch, and `number` its own.
  void start(u64 place, u64 number);

  /// Gives each warp a turn, and returns whether any did more than find that it must wait. While
  /// none has, `idle_rounds` rises, which lets other lanes of a waiting warp run.
  bool run_round(u32 idle_rounds);

  [[nodiscard]] bool is_done() const;

  /// Adds a line for each instruction at which threads wait, unless it is among those `seen`.
  void describe_waits(std::vector<std::string>& lines, std::vector<u32>& seen) const;

  /// Of the block's own memory, and of the registers and the places of its threads.
  [[nodiscard]] u64 digest() const;

 private:
  static constexpr int kBarriers = 16;

  struct Context {
    Warp& warp;
    Paths paths;
    u32 long_turns = 0;  // turns in a row that were cut short
    std::array<Mask, kBarriers> arrived{};
  };

  struct Barrier {
    u32 expected = 0;  // threads; 0 for all that are alive
    u32 votes = 0;
    u32 again =
        0;  // arrivals of warps that had arrived already, as one may that arrives and then waits
    bool in_use = false;
  };

  void start(Context& context);
  /// Returns whether the warp did more than find that it must wait.
  bool take_turn(Context& context, u32 idle_rounds);
  /// Runs until the path waits, diverges, ends or has used up the warp's loops.
  void run_path(Context& context, Path path);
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
  [[nodiscard]] std::string where(const Context& context, u32 pc, int lane) const;

  Block& block_;
  const Launch& launch_;
  const std::vector<Op>& ops_;
  Sanitizer* sanitizer_;  // may be null
  Dim3 block_index_;
  std::vector<Context> contexts_;
  std::array<Barrier, kBarriers> barriers_;
  std::minstd_rand random_;  // each block's own, so that the thread which runs it has no say
  std::vector<u32> order_;
};

}  // namespace ptxemu
