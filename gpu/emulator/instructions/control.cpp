// Branches and barriers. The scheduler carries them out; calls are inlined by the decoder.

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

void trap(Warp& /*warp*/, const Op& /*op*/, Mask active) {
  throw Fault("the kernel trapped").in_lane(std::countr_zero(active));
}

/// Runs as the barrier is released.
void barrier_reduction(Warp& warp, const Op& op, Mask active) {
  const u32 votes = warp.block->barrier_votes;
  const std::array popc_and_or{votes, u32(votes == warp.block->barrier_threads), u32(votes != 0)};
  for_each_lane(active, [&](int lane) { warp[op.dst[0]][lane] = popc_and_or.at(op.mode); });
}

Pred equal(u32 a, u32 b) {
  return pred(a == b);
}

Op branch_to(Decoding& d, const Term& label) {
  Op op;
  op.flow = Flow::branch;
  op.immediate = d.builder().symbols.find_label(label.name).id;
  return op;
}

void decode_bra(Decoding& d) {
  d.take("uni");
  d.emit(branch_to(d, d.term(0)));
}

void decode_trap(Decoding& d) {
  Op op;
  op.run = trap;
  d.emit(op);
}

void decode_brx(Decoding& d) {
  d.take("uni");
  d.take_one({"idx"});
  d.guard_by_branch();
  u32 index = 0;
  for (const Term& target : d.builder().symbols.find_label(d.term(1).name).targets) {
    Op op = branch_to(d, target);
    op.guard =
        d.compute(lanewise<equal>, {d.source(0, Type::u32), d.constant(index++, Type::u32)})[0];
    d.emit(op);
  }
  decode_trap(d);  // an index past the list
}

void decode_exit(Decoding& d) {
  Op op;
  op.flow = Flow::exit;
  d.emit(op);
}

void decode_barrier(Decoding& d) {
  if (d.take("cluster")) {
    decode_cluster_barrier(d);
    return;
  }
  d.guard_by_branch();
  Op op;
  if (d.take("warp")) {
    d.take_one({"sync"});
    op.flow = Flow::warp_sync;
    op.src.push(d.source(0, Type::b32)[0]);
    d.emit(op);
    return;
  }
  d.take("cta");
  op.aligned = d.take("aligned") || d.opcode() == "bar";
  const bool reduces = d.take("red");
  op.flow = reduces || d.take_one({"sync", "arrive"}) == 0 ? Flow::barrier : Flow::arrive;

  // bar.red has a result before the id and the count, and a predicate after them.
  const std::size_t id = reduces ? 1 : 0;
  const Slot zero = d.constant(0, Type::u32)[0];
  op.src.push(d.source(id, Type::u32)[0]);
  op.src.push(d.operand_count() == 2 + 2 * id ? d.source(id + 1, Type::u32)[0] : zero);
  op.src.push(reduces ? d.source(d.operand_count() - 1, Type::pred)[0] : zero);
  if (reduces) {
    op.run = barrier_reduction;
    op.mode = static_cast<u8>(d.take_one({"popc", "and", "or"}));
    op.dst.push(d.destination(0, d.take_type())[0]);
  }
  d.emit(op);
}

}  // namespace

DecoderTable control_instructions() {
  return {{"bra", decode_bra},         {"brx", decode_brx},
          {"exit", decode_exit},       {"trap", decode_trap},
          {"brkpt", decode_trap},      {"bar", decode_barrier},
          {"barrier", decode_barrier}, {"nanosleep", [](Decoding& d) { d.take_one({"u32"}); }}};
}

}  // namespace ptxemu
