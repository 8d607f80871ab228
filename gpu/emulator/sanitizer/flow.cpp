#include "gpu/emulator/sanitizer/flow.hpp"

namespace ptxemu {
namespace {

bool reaches(const Program& program, u32 from, u32 to) {
  std::vector<bool> seen(program.ops.size());
  std::vector<u32> open{from};
  while (!open.empty()) {
    u32 pc = open.back();
    open.pop_back();
    for (; pc < seen.size() && !seen[pc]; ++pc) {
      if (pc == to) return true;
      seen[pc] = true;
      const Op& op = program.ops[pc];
      if (op.flow == Flow::branch) open.push_back(static_cast<u32>(op.immediate));
      if (op.guard == kNoSlot && (op.flow == Flow::branch || op.flow == Flow::exit)) break;
    }
  }
  return false;
}

}  // namespace

bool lies_after(const Program& program, u32 later, u32 earlier) {
  return reaches(program, earlier, later) && !reaches(program, later, earlier);
}

}  // namespace ptxemu
