// Fuses a mul into the adds and subs that use its product. ptxas does so only where the mul then
// goes away. A product that also feeds a max, say, is rounded once and is the same for every user.

#include <algorithm>
#include <utility>

#include "gpu/emulator/decode/data_flow.hpp"
#include "gpu/emulator/decode/passes.hpp"
#include "gpu/emulator/instructions/fused.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {
namespace {

/// What is left of a fused mul. Its factors may be overwritten before an add needs them.
void keep_factors(Warp& warp, const Op& op, Mask active) {
  for (u32 i = 0; i < op.dst.size; ++i) assign(warp[op.dst[i]], warp[op.src[i]], active);
}

bool is_sum(const Op& op) {
  return op.fusable == Fusable::add || op.fusable == Fusable::sub;
}

/// The first word of a sum's left (0) or right (1) operand.
const Slot* operand(const Op& sum, u32 side) {
  return sum.src.begin() + std::size_t{side} * sum.dst.size;
}

void fuse_into(Op& sum, Slot product, const SlotList<8>& factors) {
  const u32 side = *operand(sum, 0) == product ? 0 : 1;
  const Fused difference = side == 0 ? Fused::product_minus : Fused::minus_product;
  sum.run = fused_handler(sum, sum.fusable == Fusable::add ? Fused::product_plus : difference);
  sum.fusable = Fusable::no;

  SlotList<12> sources;
  for (const Slot slot : factors) sources.push(slot);
  for (u32 i = 0; i < sum.dst.size; ++i) sources.push(operand(sum, 1 - side)[i]);
  sum.src = sources;
}

class Fuser {
 public:
  explicit Fuser(Program& program) : program_(program), flow_(program) {}

  /// Fuses the mul that gives one operand of a sum, if there is one and all of its users allow it.
  void fuse_operand(u32 sum, u32 side) {
    const Slot product = *operand(program_.ops[sum], side);
    if (!is_product_[product]) return;
    const std::vector<u32> writers = flow_.writers(product, std::array{sum});
    if (writers.empty() || writers.front() == DataFlow::kStart) return;
    Op& mul = program_.ops[writers.front()];
    if (mul.fusable != Fusable::mul || mul.guard != kNoSlot) return;

    // Whatever the outcome, it will be the same for the mul's other users.
    mul.fusable = Fusable::no;
    const std::vector<u32> users = flow_.readers_from(product, writers.front() + 1);
    if (can_fuse(writers.front(), users)) fuse(mul, users);
  }

 private:
  static std::vector<bool> find_products(const Program& program) {
    std::vector<bool> is_product(program.slots);
    for (const Op& op : program.ops) {
      if (op.fusable == Fusable::mul) is_product[op.dst[0]] = true;
    }
    return is_product;
  }

  [[nodiscard]] bool can_fuse(u32 mul_pc, const std::vector<u32>& users) const {
    const Op& mul = program_.ops[mul_pc];
    const auto takes_it_once = [&](u32 user) {
      const Op& sum = program_.ops[user];
      return is_sum(sum) && sum.mode == mul.mode && std::ranges::count(sum.src, mul.dst[0]) == 1;
    };
    const auto joins_only_them = [&](Slot word) {
      return flow_.readers_from(word, mul_pc + 1) == users &&
             flow_.writers(word, users) == std::vector{mul_pc};
    };
    return std::ranges::all_of(users, takes_it_once) &&
           std::ranges::all_of(mul.dst, joins_only_them);
  }

  void fuse(Op& mul, const std::vector<u32>& users) {
    const Slot product = mul.dst[0];
    mul.run = keep_factors;
    mul.dst = {};
    while (mul.dst.size < mul.src.size) mul.dst.push(program_.slots++);
    for (const u32 user : users) fuse_into(program_.ops[user], product, mul.dst);
  }

  Program& program_;
  DataFlow flow_;
  std::vector<bool> is_product_ = find_products(program_);  // for each slot
};

}  // namespace

// A sum of two products can absorb only one. The left is preferred, so that x c - m c keeps x c
// exact and rounds m c, which is the hazard in a softmax.
void fuse_multiplications(Program& program) {
  Fuser fuser(program);
  for (const u32 side : {0U, 1U}) {
    for (u32 pc = 0; pc < program.ops.size(); ++pc) {
      if (is_sum(program.ops[pc])) fuser.fuse_operand(pc, side);
    }
  }
}

}  // namespace ptxemu
