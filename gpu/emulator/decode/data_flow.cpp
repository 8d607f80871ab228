#include "gpu/emulator/decode/data_flow.hpp"

#include <algorithm>
#include <ranges>

namespace ptxemu {
namespace {

std::vector<u32> each_once(std::vector<u32> ops) {
  std::ranges::sort(ops);
  ops.erase(std::ranges::unique(ops).begin(), ops.end());
  return ops;
}

/// The blocks that a search has yet to look at. Each is given out once.
class Frontier {
 public:
  explicit Frontier(std::size_t blocks) : seen_(blocks) {}

  void add(std::span<const u32> blocks) {
    for (const u32 block : blocks) {
      if (!seen_[block]) open_.push_back(block);
      seen_[block] = true;
    }
  }

  [[nodiscard]] bool empty() const { return open_.empty(); }

  u32 take() {
    const u32 block = open_.back();
    open_.pop_back();
    return block;
  }

 private:
  std::vector<bool> seen_;
  std::vector<u32> open_;
};

}  // namespace

bool only_computes(const Program& program, u32 pc) {
  using enum InstructionClass;
  const InstructionClass kind = program.origins[pc].kind;
  return kind == floating || kind == special || kind == convert || kind == integer || kind == move;
}

std::vector<u32> basic_blocks(const Program& program) {
  std::vector<bool> starts(program.ops.size() + 1);
  for (std::size_t i = 0; i < program.ops.size(); ++i) {
    const Op& op = program.ops[i];
    if (op.flow == Flow::branch) starts[op.immediate] = starts[i + 1] = true;
    if (op.flow == Flow::exit) starts[i + 1] = true;
  }
  std::vector<u32> blocks(program.ops.size());
  for (std::size_t i = 1; i < blocks.size(); ++i) blocks[i] = blocks[i - 1] + u32(starts[i]);
  return blocks;
}

DataFlow::DataFlow(const Program& program)
    : block_of_(basic_blocks(program)), blocks_(block_of_.back() + 1), uses_(program.slots) {
  link_blocks(program);
  list_uses(program);
}

void DataFlow::link_blocks(const Program& program) {
  for (u32 i = 0; i < block_of_.size(); ++i) blocks_[block_of_[i]].end = i + 1;
  for (u32 from = 0; from < blocks_.size(); ++from) {
    Block& block = blocks_[from];
    if (from > 0) block.first = blocks_[from - 1].end;
    const Op& last = program.ops[block.end - 1];
    const bool leaves = last.flow == Flow::branch || last.flow == Flow::exit;
    if (last.flow == Flow::branch) block.successors.push_back(block_of_[last.immediate]);
    // A kernel ends with an unguarded exit, so there is a next block.
    if (!leaves || last.guard != kNoSlot) block.successors.push_back(from + 1);
    for (const u32 to : block.successors) blocks_[to].predecessors.push_back(from);
  }
}

void DataFlow::list_uses(const Program& program) {
  for (u32 i = 0; i < program.ops.size(); ++i) {
    const auto use_of = [&](Slot slot) -> Use& {
      std::vector<Use>& uses = uses_[slot];
      if (uses.empty() || uses.back().op != i) uses.push_back({i});
      return uses.back();
    };
    const Op& op = program.ops[i];
    if (op.guard != kNoSlot) use_of(op.guard).reads = true;
    for (const Slot slot : op.src) use_of(slot).reads = true;
    for (const Slot slot : op.dst) {
      use_of(slot).writes = true;
      use_of(slot).overwrites = op.guard == kNoSlot;
    }
  }
}

std::span<const DataFlow::Use> DataFlow::uses_between(Slot slot, u32 first, u32 end) const {
  return {std::ranges::lower_bound(uses_[slot], first, {}, &Use::op),
          std::ranges::lower_bound(uses_[slot], end, {}, &Use::op)};
}

std::vector<u32> DataFlow::readers(Slot slot) const {
  std::vector<u32> found;
  for (const Use& use : uses_[slot]) {
    if (use.reads) found.push_back(use.op);
  }
  return found;
}

std::vector<u32> DataFlow::readers_from(Slot slot, u32 from) const {
  std::vector<u32> found;
  Frontier frontier(blocks_.size());
  const auto search_from = [&](u32 first) {
    const Block& block = blocks_[block_of_[first]];
    for (const Use& use : uses_between(slot, first, block.end)) {
      if (use.reads) found.push_back(use.op);
      if (use.overwrites) return;
    }
    frontier.add(block.successors);
  };
  search_from(from);
  while (!frontier.empty()) search_from(blocks_[frontier.take()].first);
  return each_once(std::move(found));
}

std::vector<u32> DataFlow::writers(Slot slot, std::span<const u32> readers) const {
  std::vector<u32> found;
  Frontier frontier(blocks_.size());
  // Returns whether an older value can come through these ops.
  const auto search_back = [&](u32 first, u32 end) {
    for (const Use& use : std::views::reverse(uses_between(slot, first, end))) {
      if (use.writes) found.push_back(use.op);
      if (use.overwrites) return false;
    }
    return true;
  };
  const auto leave = [&](const Block& block) {
    if (block.first == 0) found.push_back(kStart);
    frontier.add(block.predecessors);
  };

  u32 previous = kStart;
  for (const u32 reader : readers) {
    const Block& block = blocks_[block_of_[reader]];
    // The search from an earlier reader in the block has covered what comes before that.
    const bool follows = block.first <= previous && previous <= reader;
    if (search_back(follows ? previous : block.first, reader) && !follows) leave(block);
    previous = reader;
  }
  while (!frontier.empty()) {
    const Block& block = blocks_[frontier.take()];
    if (search_back(block.first, block.end)) leave(block);
  }
  return each_once(std::move(found));
}

}  // namespace ptxemu
