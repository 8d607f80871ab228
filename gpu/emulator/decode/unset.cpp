// Finds the registers that may be read before they are written. Only these need poison at the start
// of each block, and only these need watching.

#include <algorithm>

#include "gpu/emulator/decode/data_flow.hpp"
#include "gpu/emulator/decode/passes.hpp"

namespace ptxemu {
namespace {

std::vector<bool> read_before_written(const Program& program) {
  std::vector<bool> given(program.slots);
  for (const Constant& constant : program.constants) given[constant.slot] = true;
  for (const Special& special : program.specials) given[special.slot] = true;

  const DataFlow flow(program);
  std::vector<bool> unset(program.slots);
  for (Slot slot = 0; slot < program.slots; ++slot) {
    if (given[slot]) continue;
    unset[slot] =
        std::ranges::binary_search(flow.writers(slot, flow.readers(slot)), DataFlow::kStart);
  }
  return unset;
}

}  // namespace

void find_unset_registers(Program& program, std::span<const Slot> predicates) {
  const std::vector<bool> unset = read_before_written(program);
  for (Slot slot = 0; slot < program.slots; ++slot) {
    if (unset[slot]) program.unset.push_back({slot, std::ranges::binary_search(predicates, slot)});
  }
  const auto is_unset = [&](Slot slot) { return slot != kNoSlot && unset[slot]; };
  for (Op& op : program.ops) {
    op.uses_unset = is_unset(op.guard) || std::ranges::any_of(op.src, is_unset) ||
                    std::ranges::any_of(op.dst, is_unset);
  }
}

}  // namespace ptxemu
