// The clusters of a launch take effect one after another, in an order that the seed picks. Several
// threads may work on them, and this says whose turn it is.
#pragma once

#include <atomic>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

class Turns {
 public:
  /// Is thrown at a thread that waits for a turn which will never come.
  struct Stopped {};

  Turns(u64 clusters, u64 seed);

  /// The number of the cluster that has this turn.
  [[nodiscard]] u64 cluster_of(u64 turn) const;

  /// Hands out each turn once, in order. Past the last, it gives numbers of `count` or more.
  u64 draw() { return drawn_++; }

  [[nodiscard]] bool has_come(u64 turn) const { return present_ >= turn; }
  void wait_for(u64 turn) const;
  /// Ends the present turn.
  void pass();
  /// Ends the launch. Only the thread whose turn it is may call this.
  void stop();

  const u64 count;

 private:
  static constexpr u64 kNever = ~u64{0};

  u64 first_ = 0;
  u64 step_ = 1;
  std::atomic<u64> drawn_ = 0;
  std::atomic<u64> present_ = 0;
};

}  // namespace ptxemu
