// What reaches beyond a warp on Hopper: a cluster's barrier and addresses, and a block's registers.

#include <algorithm>

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"
#include "gpu/emulator/instructions/matrix.hpp"

namespace ptxemu {
namespace {

/// Starts the next phase, if every thread that has not exited has arrived.
void release_if_due(ClusterState& cluster) {
  for (const Block* block : cluster.blocks) {
    for (const Warp& warp : block->warps) {
      if ((warp.live & ~block->standings[warp.index].arrived) != 0) return;
    }
  }
  for (Block* block : cluster.blocks) {
    for (Block::Standing& standing : block->standings) standing.arrived = 0;
  }
  cluster.released = std::exchange(cluster.arriving, nullptr);
}

void arrive(Warp& warp, const Op& op, Mask active) {
  Block& block = block_of(warp);
  Block::Standing& standing = block.standings[warp.index];
  if ((standing.may_wait & active) != 0) {
    throw Fault("a thread arrives at its cluster's barrier twice, with no wait between");
  }
  standing.arrived |= active;
  standing.may_wait |= active;
  ++block.events;
  if (AsyncWatch* watch = watch_of(block)) {
    watch->publish(block.cluster.arriving, party_of(warp, op, active));
  }
}

void wait(Warp& warp, const Op& op, Mask active) {
  Block& block = block_of(warp);
  Block::Standing& standing = block.standings[warp.index];
  if ((standing.arrived & active) != 0) release_if_due(block.cluster);
  if ((active & (standing.arrived | ~standing.may_wait)) != 0) {
    warp.wait.what = Wait::For::cluster;
    return;
  }
  standing.may_wait &= ~active;
  if (AsyncWatch* watch = watch_of(block)) {
    watch->learn(block.cluster.released, party_of(warp, op, active));
  }
}

/// Sources: the low word of an address, and a rank.
void map_address(Warp& warp, const Op& op, Mask active) {
  for_each_lane(active, [&](int lane) {
    const u32 rank = std::min<u32>(warp[op.src[1]][lane], UINT8_MAX - 1);
    warp[op.dst[0]][lane] = (rank + 1) << kRankShift | offset_of(warp[op.src[0]][lane]);
  });
}

void rank_of_address(Warp& warp, const Op& op, Mask active) {
  for_each_lane(active, [&](int lane) {
    warp[op.dst[0]][lane] = block_of(warp).owner_of(warp[op.src[0]][lane]).rank;
  });
}

/// A warp gives registers to its block's pool at once, and waits until it can take them.
void set_registers(Warp& warp, const Op& op, Mask /*active*/) {
  Block& block = block_of(warp);
  u32& own = block.standings[warp.index].registers;
  if (own == 0) return;
  const s64 more = op.immediate - own;
  if (more > block.spare_registers) {
    warp.wait.what = Wait::For::registers;
    return;
  }
  block.spare_registers -= more;
  own = u32(op.immediate);
  ++block.events;
}

void decode_mapa(Decoding& d) {
  d.needs_hopper();
  d.builder().program.maps_addresses = true;
  d.take_space();
  const Type type = d.take_type();
  const Value from = d.source(1, type);
  const Value to = d.destination(0, type);
  d.emit(
      {.run = map_address, .dst = {{to[0]}, 1}, .src = {{from[0], d.source(2, Type::u32)[0]}, 2}});
  if (to.size > 1) d.copy({{to[1]}, 1}, {{from[1]}, 1});
}

void decode_getctarank(Decoding& d) {
  d.needs_hopper();
  d.take_space();
  d.emit({.run = rank_of_address,
          .dst = {{d.destination(0, Type::u32)[0]}, 1},
          .src = {{d.source(1, d.take_type())[0]}, 1}});
}

void decode_setmaxnreg(Decoding& d) {
  d.needs_hopper();
  d.take_one({"inc", "dec"});
  d.take_one({"u32"});
  const u64 count = d.term(0).bits;
  Decoding::require(count >= 24 && count <= 256 && count % 8 == 0);
  d.emit(aligned_op(d, 1));
  d.emit({.run = set_registers, .flow = Flow::wait, .immediate = s64(count)});
}

/// Each launch ends before the next begins, so none has to wait for another.
void decode_griddepcontrol(Decoding& d) {
  d.take_one({"launch_dependents", "wait"});
}

}  // namespace

// Every arrival releases, even one that is relaxed.
void decode_cluster_barrier(Decoding& d) {
  d.needs_hopper();
  d.take_any({"release", "relaxed", "acquire"});
  d.take("aligned");
  d.emit(d.take_one({"arrive", "wait"}) == 0 ? Op{.run = arrive}
                                             : Op{.run = wait, .flow = Flow::wait});
}

DecoderTable cluster_instructions() {
  return {{"mapa", decode_mapa},
          {"getctarank", decode_getctarank},
          {"setmaxnreg", decode_setmaxnreg},
          {"griddepcontrol", decode_griddepcontrol}};
}

}  // namespace ptxemu
