// The instructions on an mbarrier. async/mbarrier.hpp says what they do. The first source of each
// op is the barrier's shared address, which is also the low word of its generic one.

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

/// Calls visit(address, value, lanes) for each set of lanes whose first two sources are the same.
template <class Visit>
void for_each_alike(Warp& warp, const Op& op, Mask active, const Visit& visit) {
  const Plane addresses = warp[op.src[0]];
  const Plane values = warp[op.src[1]];
  while (active != 0) {
    const int lane = std::countr_zero(active);
    const Mask alike =
        active & lanes_equal_to(addresses[lane], addresses) & lanes_equal_to(values[lane], values);
    try {
      visit(addresses[lane], values[lane], alike);
    } catch (Fault& fault) {
      if (fault.lane < 0) fault.lane = lane;
      throw;
    }
    active &= ~alike;
  }
}

Mbarrier& barrier_at(Warp& warp, u32 address) {
  return block_of(warp).owner_of(address).mbarrier_at(offset_of(address));
}

/// Another block's barrier takes only arrivals and bytes.
u32 own_offset(Warp& warp, u32 address) {
  if (&block_of(warp).owner_of(address) != warp.block) {
    throw Fault("an mbarrier of another block is waited for, initialised or invalidated");
  }
  return offset_of(address);
}

void initialise(Warp& warp, const Op& op, Mask active) {
  for_each_alike(warp, op, active, [&](u32 address, u32 count, Mask lanes) {
    Mbarrier& barrier = block_of(warp).initialise_mbarrier(own_offset(warp, address), count);
    AsyncWatch* const watch = watch_of(*warp.block);
    if (watch != nullptr) {
      watch->initialise(barrier.history, offset_of(address), party_of(warp, op, lanes));
    }
  });
}

void invalidate(Warp& warp, const Op& op, Mask active) {
  for_each_alike(warp, op, active, [&](u32 address, u32 /*unused*/, Mask /*lanes*/) {
    block_of(warp).mbarriers.erase(own_offset(warp, address));
  });
}

/// Raises the bytes by the second source, times the immediate.
void expect_bytes(Warp& warp, const Op& op, Mask active) {
  for_each_alike(warp, op, active, [&](u32 address, u32 bytes, Mask lanes) {
    for_each_lane(lanes, [&](int lane) {
      barrier_at(warp, address).expect_bytes(warp, op, lane, op.immediate * bytes);
    });
  });
}

void arrive(Warp& warp, const Op& op, Mask active) {
  for_each_alike(warp, op, active, [&](u32 address, u32 count, Mask lanes) {
    const u64 state = barrier_at(warp, address).arrive(warp, op, lanes, count, op.mode != 0);
    for_each_lane(lanes,
                  [&](int lane) { write_lane(warp[op.dst[0]], warp[op.dst[1]], lane, state); });
  });
}

void arrive_after_copies(Warp& warp, const Op& op, Mask active) {
  for_each_alike(warp, op, active, [&](u32 address, u32 adds_arrivals, Mask lanes) {
    block_of(warp)
        .mbarrier_at(own_offset(warp, address))
        .arrive_after_copies(warp, op, lanes, adds_arrivals != 0);
  });
}

/// A test that fails ends the warp's turn.
void test(Warp& warp, const Op& op, Mask active) {
  for_each_alike(warp, op, active, [&](u32 address, u32 parity, Mask lanes) {
    const u32 offset = own_offset(warp, address);
    const bool has_completed = block_of(warp).mbarrier_at(offset).test(warp, op, lanes, parity % 2);
    for_each_lane(lanes, [&](int lane) { warp[op.dst[0]][lane] = u32(has_completed); });
    if (!has_completed) warp.wait = {Wait::For::mbarrier, offset};
  });
}

/// An op on the barrier in this operand, with a second source.
Op op_on(Decoding& d, Handler run, std::size_t operand, const Value& value) {
  Op op{.run = run};
  op.src.push(d.address(operand, Type::u32)[0]);
  op.src.push(value[0]);
  return op;
}

void emit_bytes(Decoding& d, std::size_t operand, s64 sign) {
  d.needs_hopper();
  Op op = op_on(d, expect_bytes, operand, d.source(operand + 1, Type::u32));
  op.immediate = sign;
  d.emit(op);
}

void decode_arrive(Decoding& d, bool drops) {
  d.take("noComplete");
  const bool expects = d.take("expect_tx");
  if (expects) emit_bytes(d, 1, 1);
  const bool has_count = !expects && d.operand_count() == 3;
  Op op = op_on(d, arrive, 1, has_count ? d.source(2, Type::u32) : d.constant(1, Type::u32));
  op.mode = u8(drops);
  d.add_destinations(op, 0, Type::b64);
  d.emit(op);
}

void decode_test(Decoding& d) {
  const Value parity = d.take("parity")
                           ? d.source(2, Type::u32)
                           : d.compute(lanewise<Mbarrier::parity_in>, {d.source(2, Type::b64)});
  Op op = op_on(d, test, 1, parity);
  op.flow = Flow::wait;
  d.add_destinations(op, 0, Type::pred);
  d.emit(op);
}

/// Every arrival releases and every wait acquires, whatever their modifiers say.
void decode_mbarrier(Decoding& d) {
  d.take_one({"b64"});
  d.take_space();
  d.take_any({"release", "acquire", "relaxed"});
  d.take_any({"cta", "cluster"});
  if (d.take("init")) {
    d.emit(op_on(d, initialise, 0, d.source(1, Type::u32)));
  } else if (d.take("inval")) {
    d.emit(op_on(d, invalidate, 0, d.constant(0, Type::u32)));
  } else if (const auto drops = d.take_any({"arrive", "arrive_drop"})) {
    decode_arrive(d, *drops == 1);
  } else if (d.take_any({"test_wait", "try_wait"})) {
    decode_test(d);
  } else if (d.take("pending_count")) {
    d.emit(lanewise<Mbarrier::pending_in>);
  } else {
    emit_bytes(d, 0, d.take_one({"expect_tx", "complete_tx"}) == 0 ? 1 : -1);
  }
}

}  // namespace

void decode_copy_arrival(Decoding& d) {
  Decoding::require(d.take("arrive") && d.take("b64"));
  d.take_space();
  d.emit(op_on(d, arrive_after_copies, 0, d.constant(d.take("noinc") ? 0 : 1, Type::u32)));
}

DecoderTable mbarrier_instructions() {
  return {{"mbarrier", decode_mbarrier}};
}

}  // namespace ptxemu
