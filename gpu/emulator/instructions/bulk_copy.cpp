// cp.async.bulk and cp.reduce.async.bulk, with and without a tensor map; and st.async and
// red.async, which are small copies to another block. async/bulk_copy.hpp says when they land.

#include <cstring>

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"

namespace ptxemu {
namespace {

/// An op keeps this as its immediate.
struct CopyForm {
  u32 rank;  // of the tensor; 0 without one
  Type type;
  bool reduces;
  bool is_multicast;
  u8 unused;
};

CopyForm form_of(const Op& op) {
  return std::bit_cast<CopyForm>(op.immediate);
}

/// One lane's sources, in turn.
class Operands {
 public:
  Operands(Warp& warp, const Op& op, int lane) : warp_(warp), next_(op.src.begin()), lane_(lane) {}

  u32 word() { return warp_[*next_++][lane_]; }
  u64 address() {
    const u32 low = word();
    return u64{word()} << 32 | low;
  }

 private:
  Warp& warp_;
  const Slot* next_;
  int lane_;
};

TensorMap map_at(Warp& warp, const Op& op, int lane, u64 address) {
  constexpr u32 kAlignment = 64;
  if (address % kAlignment != 0) throw Fault("a tensor map is not aligned to {} bytes", kAlignment);
  if (!GlobalMemory::owns(address) && address >> 32 << 32 != kParamWindow) {
    throw Fault(
        "a tensor map is not in global, constant or parameter memory; a kernel's own must be "
        "__grid_constant__");
  }
  std::array<std::byte, sizeof(TensorMap)> bytes{};
  for (u32 at = 0; at < bytes.size(); at += kPieceBytes) {
    std::memcpy(&bytes[at], read_one(warp, op, lane, address + at, kPieceBytes), kPieceBytes);
  }
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    watch->use_map(address, party_of(warp, op, Mask{1} << lane));
  }
  const auto map = std::bit_cast<TensorMap>(bytes);
  if (const auto flaw = map.flaw()) throw Fault("a tensor map is not valid, since {}", *flaw);
  return map;
}

Extent run_of_bytes(u64 address, u32 bytes, Type type) {
  if (bytes % kPieceBytes != 0 || bytes > 1U << 20) {
    throw Fault("a bulk copy of {} bytes, which is too many or no multiple of 16", bytes);
  }
  Extent extent{.element = type};
  for (u32 at = 0; at < bytes; at += kPieceBytes) {
    extent.pieces.push_back({address + at, kPieceBytes});
  }
  return extent;
}

/// The last sources: a global address and a size, or a map's address and the corner of a box.
Extent extent_in(Warp& warp, const Op& op, int lane, Operands& operands, bool is_target) {
  const CopyForm form = form_of(op);
  const u64 address = operands.address();
  if (form.rank == 0) return run_of_bytes(address, operands.word(), form.type);

  const TensorMap map = map_at(warp, op, lane, address);
  if (map.rank() != form.rank) {
    throw Fault("a copy in {} dimensions has a tensor map of {}", form.rank, map.rank());
  }
  std::vector<s32> corner(form.rank);
  for (s32& x : corner) x = s32(operands.word());
  if (is_target && std::ranges::min(corner) < 0) {
    throw Fault("a tensor is stored to at a negative coordinate");
  }
  return {map.box_at(corner), map.element(), 128, map.swizzle_width(), map.fills_with_nan != 0};
}

/// The first sources: the shared address and the mbarrier's.
Target target_in(Warp& warp, Operands& operands) {
  const u32 address = operands.word();
  const u32 mbarrier = operands.word();
  Block& block = block_of(warp).owner_of(address);
  if (&block != &block_of(warp).owner_of(mbarrier)) {
    throw Fault("a copy and its mbarrier are in different blocks");
  }
  return {&block, offset_of(address), offset_of(mbarrier)};
}

AtomicUpdate update_for(const Op& op, Type type) {
  if (!form_of(op).reduces) return nullptr;
  const AtomicUpdate update = update_of(type == Type::tf32 ? Type::f32 : type, op.mode);
  if (update == nullptr) throw Fault("a bulk reduction cannot do that to its tensor's type");
  return update;
}

/// Runs a copy for each lane, and blames that lane for its faults.
template <void (*Copy)(Warp&, const Op&, int lane, Operands)>
void each_lane(Warp& warp, const Op& op, Mask active) {
  for_each_lane(active, [&](int lane) {
    try {
      Copy(warp, op, lane, {warp, op, lane});
    } catch (Fault& fault) {
      fault.lane = lane;
      throw;
    }
  });
}

/// A multicast has a mask of ranks after its target.
void load(Warp& warp, const Op& op, int lane, Operands operands) {
  std::vector<Target> targets{target_in(warp, operands)};
  if (form_of(op).is_multicast) {
    const std::vector<Block*>& blocks = block_of(warp).cluster.blocks;
    const u32 ranks = u16(operands.word());
    if (ranks >> blocks.size() != 0) {
      throw Fault("a multicast to ranks {:#b}, in a cluster of {}", ranks, blocks.size());
    }
    const Target like = std::exchange(targets, {}).front();
    for_each_lane(ranks,
                  [&](int rank) { targets.push_back({blocks[rank], like.offset, like.mbarrier}); });
  }
  if (!targets.empty()) {
    start_load(warp, op, lane, extent_in(warp, op, lane, operands, false), targets);
  }
}

/// Lanes that store the same are one store, since they can only write the same.
void store(Warp& warp, const Op& op, Mask active) {
  while (active != 0) {
    const int lane = std::countr_zero(active);
    Mask alike = form_of(op).reduces ? Mask{1} << lane : active;
    for (const Slot slot : op.src) alike &= lanes_equal_to(warp[slot][lane], warp[slot]);
    Operands operands(warp, op, lane);
    const u32 offset = offset_of(operands.word());
    Extent to = extent_in(warp, op, lane, operands, true);
    const AtomicUpdate update = update_for(op, to.element);
    block_of(warp).stores[warp.index].start(warp, op, alike, offset, std::move(to), update);
    active &= ~alike;
  }
}

Delivery delivery_of(const Op& op, const Target& target, std::vector<std::byte> data) {
  const CopyForm form = form_of(op);
  const auto bytes = u32(data.size());
  const u32 alignment = std::min(bytes, kPieceBytes);
  target.block->shared_at(target.offset, bytes, std::max(alignment, 1U), "copy to a block");
  Delivery delivery{.piece_bytes = form.reduces ? u32(bytes_of(form.type)) : alignment,
                    .data = std::make_shared<std::vector<std::byte>>(std::move(data)),
                    .op = &op,
                    .update = update_for(op, form.type)};
  for (u32 at = 0; at < bytes; at += delivery.piece_bytes) {
    delivery.places.push_back(target.offset + at);
  }
  return delivery;
}

/// After the target come a shared address of this block and a size.
void copy_to_block(Warp& warp, const Op& op, int lane, Operands operands) {
  const Target target = target_in(warp, operands);
  const u32 offset = offset_of(operands.word());
  const u32 bytes = operands.word();
  const std::vector<u64> places =
      places_of(block_of(warp), offset, run_of_bytes(0, bytes, Type::b8));
  const std::byte* from = warp.block->shared.data() + offset;
  if (const auto issue = send(warp, lane, target, delivery_of(op, target, {from, from + bytes}))) {
    watch_of(*warp.block)->access(*issue, Access::read, places, kPieceBytes);
  }
}

/// After the target come the words to store.
void store_to_block(Warp& warp, const Op& op, int lane, Operands operands) {
  const Target target = target_in(warp, operands);
  std::vector<std::byte> data;
  for (u32 n = 2; n < op.src.size; ++n) {
    std::ranges::copy(std::bit_cast<std::array<std::byte, 4>>(operands.word()),
                      std::back_inserter(data));
  }
  Delivery delivery = delivery_of(op, target, std::move(data));
  delivery.is_by_async_proxy = false;
  send(warp, lane, target, std::move(delivery));
}

void commit(Warp& warp, const Op& /*op*/, Mask active) {
  block_of(warp).stores[warp.index].commit(active);
}

void wait(Warp& warp, const Op& op, Mask active) {
  block_of(warp).stores[warp.index].wait(warp, op, active, u32(op.immediate), op.mode != 0);
}

void add_target(Decoding& d, Op& op, std::size_t mbarrier) {
  d.take_one({"mbarrier::complete_tx::bytes"});
  op.src.push(d.address(0, Type::u32)[0]);
  op.src.push(d.address(mbarrier, Type::u32)[0]);
}

void add_extent(Decoding& d, Op& op, std::size_t operand, u32 rank) {
  for (const Slot slot : d.address(operand, Type::u64)) op.src.push(slot);
  const std::vector<Term>& terms = d.operand(operand).terms;
  Decoding::require(terms.size() == 1 + rank);
  for (const Term& x : std::span(terms).subspan(1)) op.src.push(d.source(x, Type::s32)[0]);
  if (rank == 0) op.src.push(d.source(2, Type::u32)[0]);
}

void decode_copy(Decoding& d, u32 rank) {
  CopyForm form{rank, Type::b8, d.take("reduce"), d.take("multicast::cluster")};
  Op op;
  if (form.reduces) {
    op.mode = take_update(d);
    if (rank == 0) form.type = d.take_type();
  }
  op.immediate = std::bit_cast<s64>(form);
  const auto take_is_global = [&] {
    return d.take_next({"global", "shared::cta", "shared::cluster", "shared"}) == 0;
  };
  const bool is_to_global = take_is_global();
  const bool is_from_global = take_is_global();
  const std::size_t mbarrier = rank == 0 ? 3 : 2;
  if (is_to_global) {
    Decoding::require(d.take("bulk_group") && !is_from_global);
    op.run = store;
    op.src.push(d.address(1, Type::u32)[0]);
    add_extent(d, op, 0, rank);
  } else if (is_from_global) {
    Decoding::require(!form.reduces);
    op.run = each_lane<load>;
    add_target(d, op, mbarrier);
    if (form.is_multicast) op.src.push(d.source(mbarrier + 1, Type::u16)[0]);
    add_extent(d, op, 1, rank);
  } else {
    op.run = each_lane<copy_to_block>;
    add_target(d, op, mbarrier);
    op.src.push(d.address(1, Type::u32)[0]);
    op.src.push(d.source(2, Type::u32)[0]);
  }
  d.emit(op);
}

}  // namespace

void decode_bulk_copy(Decoding& d) {
  d.needs_hopper();
  d.take("L2::cache_hint");
  const u32 rank = d.take("tensor") ? 1 + d.take_one({"1d", "2d", "3d", "4d", "5d"}) : 0;
  if (rank != 0) d.take("tile");
  if (d.take("commit_group")) {
    d.emit(Op{.run = commit});
  } else if (d.take("wait_group")) {
    d.emit({.run = wait, .mode = u8(d.take("read")), .immediate = s64(d.term(0).bits)});
  } else if (d.take("prefetch")) {
    Decoding::require(d.take("L2") && d.take("global"));
  } else {
    decode_copy(d, rank);
  }
}

void decode_remote_store(Decoding& d) {
  d.needs_hopper();
  d.take_any({"weak", "relaxed"});
  d.take("cluster");
  d.take_space();
  const bool reduces = d.opcode() == "red";
  Op op{.run = each_lane<store_to_block>};
  if (reduces) op.mode = take_update(d);
  const Type type = d.take_type();
  op.immediate = std::bit_cast<s64>(CopyForm{0, type, reduces});
  add_target(d, op, 2);
  Decoding::require(bytes_of(type) >= 4 && d.add_sources(op, 1, type) == take_vector_length(d));
  d.emit(op);
}

}  // namespace ptxemu
