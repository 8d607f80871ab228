// Finds the loads that only update global memory in place, under a guard:
//
//     x = *p;  if (is_owner) *p = f(x);
//
// Triton does this when a tensor has fewer elements than the block has threads. Several threads
// load each element, and all but one drop it. A thread that keeps its value goes on to write the
// same bytes, so whatever races with its load also races with its store. The load can then be left
// out of the search for races.

#include <algorithm>
#include <optional>
#include <set>

#include "gpu/emulator/decode/data_flow.hpp"
#include "gpu/emulator/decode/passes.hpp"

namespace ptxemu {
namespace {

bool is_plain_global(const Program& program, u32 pc, std::string_view opcode) {
  const std::string_view mnemonic = program.origins[pc].mnemonic;
  const bool is_modelled = program.ops[pc].src.size != 0;
  return is_modelled && mnemonic.starts_with(opcode) &&
         mnemonic.find(".global") != std::string_view::npos && program.origins[pc].is_first &&
         program.ops[pc].scope == Scope::none;
}

bool is_guarded_store(const Program& program, u32 pc) {
  return program.ops[pc].guard != kNoSlot && is_plain_global(program, pc, "st.");
}

bool writes_back(const Program& program, u32 store, u32 load) {
  const auto type_of = [&](u32 pc) {
    const std::string_view mnemonic = program.origins[pc].mnemonic;
    return mnemonic.substr(mnemonic.rfind('.'));
  };
  const Op& to = program.ops[store];
  const Op& from = program.ops[load];
  return is_guarded_store(program, store) && to.src[0] == from.src[0] && to.src[1] == from.src[1] &&
         to.immediate == from.immediate && to.src.size == 2 + from.dst.size &&
         type_of(store) == type_of(load);
}

/// Whether threads could be ordered, or go different ways, at this op.
bool ends_the_search(const Op& op) {
  return op.flow != Flow::next || op.scope != Scope::none;
}

/// Follows the value of one load through the straight code after it.
class LoadedValue {
 public:
  LoadedValue(const Program& program, u32 load)
      : program_(program),
        load_(load),
        tainted_(program.ops[load].dst.begin(), program.ops[load].dst.end()),
        fixed_{program.ops[load].src[0], program.ops[load].src[1]} {}

  /// The store that writes it back, if only threads which run that store make any use of it.
  std::optional<u32> store(const DataFlow& flow) && {
    if (std::ranges::any_of(fixed_, [&](Slot slot) { return tainted_.contains(slot); })) return {};
    u32 pc = load_ + 1;
    for (; !ends_the_search(program_.ops[pc]); ++pc) {
      if (!step(pc)) return {};
    }
    const auto is_dead = [&](Slot slot) { return flow.readers_from(slot, pc).empty(); };
    return store_ && std::ranges::all_of(tainted_, is_dead) ? store_ : std::nullopt;
  }

 private:
  bool step(u32 pc) {
    const Op& op = program_.ops[pc];
    const auto is_tainted = [&](Slot slot) { return tainted_.contains(slot); };
    const bool uses_it = is_tainted(op.guard) || std::ranges::any_of(op.src, is_tainted);
    if (uses_it && !only_computes(program_, pc) && !add_store(pc)) return false;
    if (std::ranges::any_of(op.dst, [&](Slot slot) { return fixed_.contains(slot); })) return false;
    if (uses_it) tainted_.insert(op.dst.begin(), op.dst.end());
    return true;
  }

  /// Every store of it must have the same guard, which does not depend on it.
  bool add_store(u32 pc) {
    const Op& op = program_.ops[pc];
    if (!is_guarded_store(program_, pc) || tainted_.contains(op.guard)) return false;
    if (first_ == nullptr) first_ = &op;
    fixed_.insert(op.guard);
    if (writes_back(program_, pc, load_)) store_ = pc;
    return op.guard == first_->guard && op.guard_negated == first_->guard_negated;
  }

  const Program& program_;
  u32 load_;
  std::set<Slot> tainted_;     // what may depend on the value
  std::set<Slot> fixed_;       // the address and the guard, which must keep their values
  const Op* first_ = nullptr;  // of its stores
  std::optional<u32> store_;
};

}  // namespace

void find_updates_in_place(Program& program) {
  std::optional<DataFlow> flow;
  for (u32 load = 0; load < program.ops.size(); ++load) {
    if (!is_plain_global(program, load, "ld.")) continue;
    if (!flow) flow.emplace(program);
    const auto is_its_store = [&](u32 pc) { return writes_back(program, pc, load); };
    if (std::ranges::none_of(flow->readers(program.ops[load].src[0]), is_its_store)) continue;
    if (const auto store = LoadedValue(program, load).store(*flow)) {
      program.ops[load].updates_in_place = program.ops[*store].updates_in_place = true;
    }
  }
}

}  // namespace ptxemu
