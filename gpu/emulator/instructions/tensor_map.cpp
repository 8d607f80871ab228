// Editing a tensor map on the device, and the fences between proxies.

#include <cstring>

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/matrix.hpp"

namespace ptxemu {
namespace {

u64 address_in(Warp& warp, const Op& op, int lane) {
  return LaneReader<u64>(warp, op.src.begin())[lane] + op.immediate;
}

/// Sources: the map's address, the field's offset, and the value. The mode is the field's size.
void replace(Warp& warp, const Op& op, Mask active) {
  Accesses writes = accesses_of(warp, op, Access::write, op.mode, active);
  LaneData data;
  writes.data = data.data();
  for_each_lane(active, [&](int lane) {
    writes.address[lane] += warp[op.src[2]][lane];
    const u64 value = LaneReader<u64>(warp, op.src.begin() + 3)[lane];
    std::memcpy(writes.data_of(lane), &value, op.mode);
    AsyncWatch* const watch = watch_of(*warp.block);
    const u64 map = address_in(warp, op, lane);
    if (watch != nullptr && GlobalMemory::owns(map)) {
      watch->edit_map(map, party_of(warp, op, Mask{1} << lane));
    }
  });
  perform(warp, writes);
}

/// Sources: the global address, and the shared one. Each lane moves a word.
void copy_and_release(Warp& warp, const Op& op, Mask active) {
  // Lanes are taken to see each other's edits, as the instruction's .sync promises.
  if (warp.block->sanitizer != nullptr) watch_of(*warp.block)->sync_warp(warp.index);
  Accesses reads(op, Access::read, sizeof(u32), active);
  reads.space = Space::shared;
  Accesses writes = accesses_of(warp, op, Access::write, sizeof(u32), active);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    reads.address[lane] = warp[op.src[2]][0] + lane * sizeof(u32);
    writes.address[lane] += lane * sizeof(u32);
  }
  perform(warp, reads);
  writes.data = reads.host[0];
  perform(warp, writes);
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    watch->sync_warp(warp.index);
    watch->edit_map(address_in(warp, op, 0), party_of(warp, op, active));
    watch->release_maps();
  }
}

void release_maps(Warp& warp, const Op& /*op*/, Mask /*active*/) {
  if (AsyncWatch* watch = watch_of(*warp.block)) watch->release_maps();
}

void acquire_map(Warp& warp, const Op& op, Mask active) {
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    for_each_lane(active, [&](int lane) { watch->acquire_map(address_in(warp, op, lane)); });
  }
}

void fence_async_proxy(Warp& warp, const Op& op, Mask active) {
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    watch->fence_proxy(party_of(warp, op, active), op.space != Space::global,
                       op.space != Space::shared);
  }
}

struct Field {
  std::size_t offset;
  u8 bytes;
  u32 count;
};

// In the order of the modifiers in decode_replace().
constexpr std::array<Field, 10> kFields{{{offsetof(TensorMap, address), 8, 1},
                                         {offsetof(TensorMap, sizes), 8, kMostRank},
                                         {offsetof(TensorMap, strides), 8, kMostRank - 1},
                                         {offsetof(TensorMap, box), 4, kMostRank},
                                         {offsetof(TensorMap, steps), 1, kMostRank},
                                         {offsetof(TensorMap, rank_less_1), 1, 1},
                                         {offsetof(TensorMap, type), 1, 1},
                                         {offsetof(TensorMap, interleave), 1, 1},
                                         {offsetof(TensorMap, swizzle), 1, 1},
                                         {offsetof(TensorMap, fills_with_nan), 1, 1}}};

/// PTX numbers three of the types otherwise than cuda.h does.
u32 type_on_host(u32 type) {
  if (type == 8) return 10;
  return type == 9 || type == 10 ? type - 1 : type;
}

void decode_replace(Decoding& d) {
  Decoding::require(d.take("tile") && d.take("b1024"));
  const Field& field = kFields.at(
      d.take_one({"global_address", "global_dim", "global_stride", "box_dim", "element_stride",
                  "rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode"}));
  d.expect_operands(field.count > 1 ? 3 : 2);
  const u64 axis = field.count > 1 ? d.term(1).bits : 0;
  Decoding::require(axis < field.count);
  Value value = d.source(d.operand_count() - 1, d.take_type());
  if (field.offset == offsetof(TensorMap, type)) value = d.compute(lanewise<type_on_host>, {value});

  Op op{.run = replace, .mode = field.bytes};
  d.add_address(op, 0, d.take_space());
  op.src.push(d.constant(field.offset + axis * field.bytes, Type::u32)[0]);
  op.src.push(value[0]);
  op.src.push(value.size > 1 ? value[1] : d.constant(0, Type::u32)[0]);
  d.emit(op);
}

void take_scope(Decoding& d) {
  d.take_one({"cta", "cluster", "gpu", "sys"});
}

void decode_tensormap(Decoding& d) {
  d.needs_hopper();
  if (d.take("replace")) {
    decode_replace(d);
    return;
  }
  for (const char* word :
       {"cp_fenceproxy", "global", "shared::cta", "tensormap::generic", "release"}) {
    d.take_one({word});
  }
  take_scope(d);
  Op op = aligned_op(d, 3);
  op.run = copy_and_release;
  d.add_address(op, 0, Space::global);
  op.src.push(d.address(1, Type::u32)[0]);
  d.emit(op);
}

}  // namespace

void decode_proxy_fence(Decoding& d) {
  if (d.take("alias")) return;  // no two addresses name the same bytes here
  d.needs_hopper();
  Op op{.run = fence_async_proxy};
  if (d.take("tensormap::generic")) {
    take_scope(d);
    op.run = d.take_one({"acquire", "release"}) == 0 ? acquire_map : release_maps;
    if (op.run == acquire_map) d.add_address(op, 0, Space::generic);
  } else if (d.take("async::generic")) {
    d.drop({"acquire", "release", "sync_restrict::", "cluster"});
    op.space = Space::shared;
  } else {
    d.take_one({"async"});
    op.space = d.take_space();
  }
  d.emit(op);
}

DecoderTable tensor_map_instructions() {
  return {{"tensormap", decode_tensormap}};
}

}  // namespace ptxemu
