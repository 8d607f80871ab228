// Which ops may see the values that other ops write, along any path through a kernel.
#pragma once

#include <span>
#include <vector>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

/// Whether an op does nothing but compute registers from registers of the same thread.
bool only_computes(const Program& program, u32 pc);

/// The number of each op's basic block.
std::vector<u32> basic_blocks(const Program& program);

/// Describes a program as it was when this was made. A guarded write may not happen, so it lets
/// the older value through.
class DataFlow {
 public:
  /// Stands for the writer of what a register holds when the kernel starts.
  static constexpr u32 kStart = ~u32{0};

  explicit DataFlow(const Program& program);

  /// Every op that reads a slot.
  [[nodiscard]] std::vector<u32> readers(Slot slot) const;

  /// The ops that may read the value which a slot holds just before the op `from`.
  [[nodiscard]] std::vector<u32> readers_from(Slot slot, u32 from) const;

  /// The ops whose value of a slot one of `readers` may see, in order and each once.
  [[nodiscard]] std::vector<u32> writers(Slot slot, std::span<const u32> readers) const;

 private:
  struct Use {
    u32 op;
    bool reads = false;
    bool writes = false;
    bool overwrites = false;  // writes, and has no guard
  };

  struct Block {
    u32 first = 0;
    u32 end = 0;
    std::vector<u32> predecessors;
    std::vector<u32> successors;
  };

  void link_blocks(const Program& program);
  void list_uses(const Program& program);
  /// The uses of a slot by the ops from `first` up to, but not including, `end`.
  [[nodiscard]] std::span<const Use> uses_between(Slot slot, u32 first, u32 end) const;

  std::vector<u32> block_of_;  // for each op
  std::vector<Block> blocks_;
  std::vector<std::vector<Use>> uses_;  // for each slot, in the order of the ops
};

}  // namespace ptxemu
