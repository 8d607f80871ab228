#include <algorithm>
#include <vector>

#include "gpu/emulator/decode/data_flow.hpp"
#include "gpu/emulator/decode/passes.hpp"

namespace ptxemu {
namespace {

constexpr u32 kUnseen = ~u32{0};

struct Lifetime {
  u32 block = kUnseen;
  u32 last_op = 0;
  bool local = true;  // written before it is read, and used in one basic block only
};

template <class Visit>
void for_each_slot(Op& op, const Visit& visit) {
  if (op.guard != kNoSlot) visit(op.guard);
  for (Slot& slot : op.src) visit(slot);
  for (Slot& slot : op.dst) visit(slot);
}

std::vector<Lifetime> find_lifetimes(const Program& program) {
  const std::vector<u32> blocks = basic_blocks(program);
  std::vector<Lifetime> lifetimes(program.slots);
  for (u32 i = 0; i < program.ops.size(); ++i) {
    const auto touch = [&](Slot slot, bool overwrites) {
      Lifetime& life = lifetimes[slot];
      if (life.block == kUnseen ? !overwrites : life.block != blocks[i]) life.local = false;
      life.block = blocks[i];
      life.last_op = i;
    };
    const Op& op = program.ops[i];
    if (op.guard != kNoSlot) touch(op.guard, false);
    for (const Slot slot : op.src) touch(slot, false);
    for (const Slot slot : op.dst) touch(slot, op.guard == kNoSlot);
  }
  for (const Constant& constant : program.constants) lifetimes[constant.slot].local = false;
  for (const Special& special : program.specials) lifetimes[special.slot].local = false;
  for (const UnsetRegister& unset : program.unset) lifetimes[unset.slot].local = false;
  return lifetimes;
}

}  // namespace

void drop_unread_results(Program& program) {
  std::vector<bool> is_read(program.slots);
  for (const Op& op : program.ops) {
    for (const Slot slot : op.src) is_read[slot] = true;
  }
  for (std::size_t pc = 0; pc < program.ops.size(); ++pc) {
    Op& op = program.ops[pc];
    if (program.origins[pc].kind == InstructionClass::atomic && op.scope != Scope::none &&
        std::ranges::none_of(op.dst, [&](Slot slot) { return is_read[slot]; })) {
      op.dst = {};
    }
  }
}

// Diverged lanes may be in different blocks at once. That is safe, since an op writes only the
// lanes that run it.
void reuse_slots(Program& program, std::span<const Slot> of_products) {
  std::vector<Lifetime> lifetimes = find_lifetimes(program);
  std::vector<Slot> renamed(program.slots, kNoSlot);
  std::vector<Slot> spare;
  Slot count = 0;

  const auto rename = [&](Slot& slot) {
    if (renamed[slot] == kNoSlot) {
      const bool reuse = lifetimes[slot].local && !spare.empty();
      renamed[slot] = reuse ? spare.back() : count++;
      if (reuse) spare.pop_back();
    }
    slot = renamed[slot];
  };
  for (Slot slot : of_products) {
    lifetimes[slot].local = false;
    rename(slot);
  }
  program.product_slots = count;
  for (Constant& constant : program.constants) rename(constant.slot);
  for (Special& special : program.specials) rename(special.slot);
  for (UnsetRegister& unset : program.unset) rename(unset.slot);

  for (u32 i = 0; i < program.ops.size(); ++i) {
    Op& op = program.ops[i];
    Op before = op;
    for_each_slot(op, rename);
    for_each_slot(before, [&](Slot slot) {
      if (lifetimes[slot].local && lifetimes[slot].last_op == i && renamed[slot] != kNoSlot) {
        spare.push_back(std::exchange(renamed[slot], kNoSlot));
      }
    });
  }
  program.slots = count;
}

}  // namespace ptxemu
