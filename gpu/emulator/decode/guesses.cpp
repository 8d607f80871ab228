// Finds the plain loads that only give a compare-and-swap loop its first guess:
//
//     old = *p;  do { guess = old;  old = atomicCAS(p, guess, f(guess)); } while (old != guess);
//
// If the guess is right, the swap has read the same value atomically. So the load is harmless if a
// wrong guess has no effect. To show that, follow the loaded value along every path on which the
// swap fails, until no register that depends on it will be read again.

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "gpu/emulator/decode/data_flow.hpp"
#include "gpu/emulator/decode/passes.hpp"

namespace ptxemu {
namespace {

// A loop takes some tens of steps. A load that cannot be cleared in this many stays a plain one.
constexpr int kMostSteps = 4000;

// What a register's value may depend on.
constexpr u8 kGuessed = 1;  // the loaded value
constexpr u8 kFound = 2;    // the value that the swap found in memory

enum class Stage : u8 {
  loaded,
  steered,   // the guess has decided a branch, as it does where a maximum needs no update
  acted,     // and the thread has since done something that other threads can see
  swapped,   // and the swap has failed
  retrying,  // the thread has seen that it failed
};

/// A point on one path from the load.
struct State {
  u32 pc = 0;
  Stage stage = Stage::loaded;
  u32 swap = 0;  // the op that failed
  std::map<Slot, u8> taints;

  auto operator<=>(const State&) const = default;

  [[nodiscard]] u8 taint_of(Slot slot) const {
    const auto found = taints.find(slot);
    return found == taints.end() ? 0 : found->second;
  }

  [[nodiscard]] u8 taint_of_inputs(const Op& op) const {
    u8 taint = taint_of(op.guard);
    for (const Slot slot : op.src) taint |= taint_of(slot);
    return taint;
  }

  void write(const Op& op, u8 taint) {
    for (const Slot slot : op.dst) {
      const u8 merged = op.guard == kNoSlot ? taint : taint | taint_of(slot);
      taints.erase(slot);
      if (merged != 0) taints[slot] = merged;
    }
  }
};

bool is_jump(const Op& op) {
  return op.flow == Flow::branch || op.flow == Flow::exit;
}

std::vector<u32> successors(const Program& program, u32 pc) {
  const Op& op = program.ops[pc];
  std::vector<u32> next;
  if (op.flow == Flow::branch) next.push_back(static_cast<u32>(op.immediate));
  if (!is_jump(op) || op.guard != kNoSlot) next.push_back(pc + 1);
  return next;
}

/// The side of a branch that comes soonest to a swap with the same address as `failed`, if any
/// does.
std::optional<u32> side_that_retries(const Program& program, u32 branch, const Op& failed) {
  std::deque<std::pair<u32, u32>> open;  // an op, and the side that led to it
  std::set<u32> seen{branch};
  for (const u32 side : successors(program, branch)) open.emplace_back(side, side);
  for (; !open.empty() && seen.size() < kMostSteps; open.pop_front()) {
    const auto [pc, side] = open.front();
    if (!seen.insert(pc).second) continue;
    const Op& op = program.ops[pc];
    if (op.cas_role == CasRole::swap && op.src[0] == failed.src[0] &&
        op.immediate == failed.immediate) {
      return side;
    }
    for (const u32 next : successors(program, pc)) open.emplace_back(next, side);
  }
  return std::nullopt;
}

/// Follows one word of one load. Its steps return false once they find that the guess matters.
class WrongGuess {
 public:
  WrongGuess(const Program& program, const DataFlow& flow) : program_(program), flow_(flow) {}

  bool is_harmless(u32 load, Slot word) && {
    open_.push_back({.pc = load + 1, .taints = {{word, kGuessed}}});
    for (int steps = 0; !open_.empty(); ++steps) {
      State state = std::move(open_.back());
      open_.pop_back();
      if (steps == kMostSteps || !step(std::move(state))) return false;
    }
    return retried_;
  }

 private:
  bool step(State state) {
    const Op& op = program_.ops[state.pc];
    if (is_jump(op)) return jump(op, std::move(state));

    const u8 inputs = state.taint_of_inputs(op);
    if (only_computes(program_, state.pc)) {
      state.write(op, inputs);
    } else if ((inputs & kGuessed) != 0) {
      if (!fail_swap(op, state)) return false;
    } else {
      state.write(op, op.cas_role == CasRole::swap && state.stage >= Stage::swapped ? kFound : 0);
      if (state.stage == Stage::steered && is_visible(op)) state.stage = Stage::acted;
    }
    ++state.pc;
    open_.push_back(std::move(state));
    return true;
  }

  /// Whether an op writes to memory or updates it. A fence alone has no operands.
  static bool is_visible(const Op& op) {
    return op.src.size != 0 && (op.dst.size == 0 || op.scope != Scope::none);
  }

  /// The one thing that a guess may reach is a swap that checks it, at an address that is certain.
  static bool fail_swap(const Op& op, State& state) {
    if (op.cas_role != CasRole::swap || state.stage == Stage::acted) return false;
    const auto guessed = [&](Slot slot) { return (state.taint_of(slot) & kGuessed) != 0; };
    const Slot* expected = op.src.begin() + 2;
    if (std::any_of(op.src.begin(), expected, guessed) ||
        std::none_of(expected, expected + op.dst.size, guessed)) {
      return false;
    }
    state.write(op, kFound);
    state.stage = std::max(state.stage, Stage::swapped);
    state.swap = state.pc;
    return true;
  }

  bool jump(const Op& op, State state) {
    const u8 condition = state.taint_of(op.guard);
    if ((condition & kFound) != 0 && state.stage == Stage::swapped) {
      const std::optional<u32> side =
          side_that_retries(program_, state.pc, program_.ops[state.swap]);
      state.stage = Stage::retrying;
      retried_ = true;
      return side && go_to(*side, std::move(state));
    }
    if (condition == kGuessed) {
      if (state.stage >= Stage::swapped) return false;
      state.stage = std::max(state.stage, Stage::steered);
    }
    // A thread that exits without looking at a failed swap has lost its update.
    if (op.flow == Flow::exit && state.stage == Stage::swapped) return false;
    return std::ranges::all_of(successors(program_, state.pc),
                               [&](u32 pc) { return go_to(pc, state); });
  }

  /// The path ends here if the guess is gone, unless the thread has yet to look at a failed swap.
  bool go_to(u32 pc, State state) {
    state.pc = pc;
    std::erase_if(state.taints,
                  [&](const auto& entry) { return flow_.readers_from(entry.first, pc).empty(); });
    const bool gone = std::ranges::none_of(
        state.taints, [](const auto& entry) { return (entry.second & kGuessed) != 0; });
    if (gone && state.stage != Stage::swapped) return true;
    if (state.taints.empty()) return false;
    if (seen_.insert(state).second) open_.push_back(std::move(state));
    return true;
  }

  const Program& program_;
  const DataFlow& flow_;
  std::vector<State> open_;
  std::set<State> seen_;
  bool retried_ = false;
};

}  // namespace

void find_guesses(Program& program) {
  if (std::ranges::count(program.ops, CasRole::swap, &Op::cas_role) == 0) return;
  const DataFlow flow(program);
  for (u32 pc = 0; pc < program.ops.size(); ++pc) {
    Op& op = program.ops[pc];
    const auto is_harmless = [&](Slot word) {
      return WrongGuess(program, flow).is_harmless(pc, word);
    };
    // A load that does not count as an access to memory reads a parameter, which cannot race.
    if (op.cas_role != CasRole::load || only_computes(program, pc)) continue;
    if (std::ranges::all_of(op.dst, is_harmless)) op.cas_role = CasRole::guess;
  }
}

}  // namespace ptxemu
