#include <cmath>
#include <optional>

#include "gpu/emulator/decode/passes.hpp"
#include "gpu/emulator/instructions/floating.hpp"

namespace ptxemu {
namespace {

/// A mul that also keeps its factors, which may be overwritten before the add needs them.
void multiply_and_keep(Warp& warp, const Op& op, Mask active) {
  assign(warp[op.dst[1]], warp[op.src[0]], active);
  assign(warp[op.dst[2]], warp[op.src[1]], active);
  op.inner(warp, op, active);
}

float product_plus(float a, float b, float c) {
  return std::fma(a, b, c);
}
float product_minus(float a, float b, float c) {
  return std::fma(a, b, -c);
}
float minus_product(float a, float b, float c) {
  return std::fma(-a, b, c);
}

Handler fused_handler(Fusable kind, int product_side, bool ftz) {
  if (kind == Fusable::add) return flushing_if<product_plus>(ftz).run;
  return (product_side == 0 ? flushing_if<product_minus>(ftz) : flushing_if<minus_product>(ftz))
      .run;
}

void fuse(Program& program, Op& mul, Op& add, int product_side) {
  if (mul.run != multiply_and_keep) {
    mul.inner = std::exchange(mul.run, multiply_and_keep);
    mul.dst.push(program.slots++);
    mul.dst.push(program.slots++);
  }
  add.run = fused_handler(add.fusable, product_side, add.mode != 0);
  add.src = {{mul.dst[1], mul.dst[2], add.src[1 - product_side]}, 3};
}

}  // namespace

void fuse_multiplications(Program& program) {
  const std::vector<u32> blocks = basic_blocks(program);
  std::vector<u32> writes(program.slots);
  for (const Op& op : program.ops) {
    for (const Slot slot : op.dst) ++writes[slot];
  }

  std::vector<std::optional<u32>> last_write(program.slots);
  for (u32 i = 0; i < program.ops.size(); ++i) {
    Op& op = program.ops[i];
    const Op before = op;
    for (int side = 0; side < 2 && (op.fusable == Fusable::add || op.fusable == Fusable::sub);
         ++side) {
      const std::optional<u32> from = last_write[op.src[side]];
      if (!from) continue;
      Op& mul = program.ops[*from];
      const bool certain = writes[op.src[side]] == 1 || blocks[*from] == blocks[i];
      // The mode of a fusable op says whether it flushes subnormals.
      if (mul.fusable == Fusable::mul && mul.guard == kNoSlot && certain && mul.mode == op.mode) {
        fuse(program, mul, op, side);
        break;
      }
    }
    for (const Slot slot : before.dst) last_write[slot] = i;
  }
}

}  // namespace ptxemu
