// A wgmma works on registers after its instruction has passed, so whatever else uses them is
// watched.

#include <algorithm>
#include <utility>

#include "gpu/emulator/decode/passes.hpp"

namespace ptxemu {

std::vector<Slot> find_product_registers(Program& program) {
  const auto is = [&](const Op& op, std::string_view opcode) {
    return program.origins[program.pc_of(op)].mnemonic.starts_with(opcode);
  };
  std::vector<bool> is_watched(program.slots);
  std::vector<Slot> watched;
  const auto watch = [&](Slot slot) {
    if (!is_watched[slot]) watched.push_back(slot);
    is_watched[slot] = true;
  };
  const auto any_watched = [&](const auto& slots) {
    return std::ranges::any_of(slots, [&](Slot slot) { return bool(is_watched[slot]); });
  };

  // Of the ops of a product, only the first has sources that are no matrix.
  for (const Op& op : program.ops) {
    if (!is(op, "wgmma.mma") || op.flow != Flow::next) continue;
    std::ranges::for_each(op.src, watch);
    std::ranges::for_each(op.dst, watch);
  }
  // nvcc copies accumulators that are in flight, and ptxas takes those copies out again.
  for (std::size_t known = 0; known != watched.size();) {
    known = watched.size();
    for (const Op& op : program.ops) {
      if (is(op, "mov.") && any_watched(op.src)) std::ranges::for_each(op.dst, watch);
    }
  }
  // A mov that makes a word of two new halves is no copy. It has an op to join them, and one to
  // give the result.
  bool has_joined = false;
  for (Op& op : program.ops) {
    const bool joins = is(op, "mov.b32") && op.src.size > 1 && !any_watched(op.src);
    const bool packs = std::exchange(has_joined, joins);
    if (is(op, "wgmma.") || !(any_watched(op.src) || any_watched(op.dst))) continue;
    op.product_use = is(op, "mov.") && !packs ? ProductUse::copies : ProductUse::computes;
  }
  return watched;
}

}  // namespace ptxemu
