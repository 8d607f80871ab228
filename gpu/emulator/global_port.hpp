// A thread's way to global memory, which lets blocks run side by side and still give the bits and
// the findings of one block at a time.
//
// A block that is ahead of its turn reads memory as it is, and only lists its writes. They take
// effect when its turn comes. If it may have read something that the launch writes, it has a
// conflict, and starts again.
#pragma once

#include <map>
#include <vector>

#include "gpu/emulator/access.hpp"
#include "gpu/emulator/sanitizer/order.hpp"
#include "gpu/emulator/turns.hpp"

namespace ptxemu {

class GlobalWatch;

/// For each op, a range of addresses that holds all of its accesses. An op seldom serves two
/// arrays, so this tells them apart even within one allocation.
class Footprint {
 public:
  void add(const Accesses& accesses) { add(accesses.op, {accesses.begin, accesses.end}); }
  void add(const Footprint& other);
  [[nodiscard]] bool overlaps(const Footprint& other) const;
  void clear() { ranges_.clear(); }

 private:
  struct Range {
    u64 begin;
    u64 end;
  };

  void add(const Op* op, Range range);

  std::map<const Op*, Range> ranges_;
};

/// What the threads of a launch share. Apart from `turns`, it belongs to the one whose turn it is.
struct GlobalState {
  Turns turns;
  GlobalWatch* watch = nullptr;  // null without the sanitizer
  bool is_parallel = false;      // whether there may be several threads
  Footprint written;             // kept only then
  std::size_t printed_bytes = 0;
};

class GlobalPort {
 public:
  struct Conflict {};

  explicit GlobalPort(GlobalState& launch) : launch_(launch) {}

  /// Starts a block, and forgets whatever the last one had left to do.
  void start(u64 turn);

  [[nodiscard]] bool is_ahead() const { return is_ahead_; }

  /// Counts the accesses through this port that changed memory.
  u64 changes = 0;

  /// Whether these must go to defer(). Otherwise it is the block's turn, and they can be performed.
  bool must_defer(const Accesses& accesses);
  void defer(const Accesses& accesses, const Past& past);

  // These throw Conflict, or Turns::Stopped.

  /// Waits for the block's turn, and lets what it has done take effect.
  GlobalState& take_turn();
  /// Takes the turn if it has come. So a block that spins on a stale value finds its conflict.
  void poll() {
    if (is_ahead_ && launch_.turns.has_come(turn_)) take_turn();
  }

 private:
  struct Deferred {
    Accesses accesses;
    Past past;
    std::size_t data;   // where its data starts in data_
    std::size_t facts;  // and its lanes' facts in facts_
  };

  GlobalState& launch_;
  u64 turn_ = 0;
  bool is_ahead_ = false;
  Footprint read_;
  Footprint written_;
  std::vector<Deferred> deferred_;
  std::vector<std::byte> data_;
  std::vector<Facts> facts_;
};

}  // namespace ptxemu
