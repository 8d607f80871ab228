#include "gpu/emulator/access.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {
namespace {

// So many reads with one result are a wait. Up to as many others may come between them.
constexpr u32 kRepeatsOfAPoll = 16;

Space space_of(u64 generic_address) {
  switch (generic_address >> 32 << 32) {
    case kSharedWindow: return Space::shared;
    case kLocalWindow: return Space::local;
    case kParamWindow: return Space::param;
    default: return Space::global;
  }
}

/// The host bytes behind an address of one space, or null if they are out of bounds.
std::byte* find(Warp& warp, BlockState& block, Space space, u64 address, u64 bytes, int lane) {
  if (space == Space::global) return block.global.find(address, bytes);
  const std::size_t local_bytes = block.program.local_bytes;
  std::span<std::byte> memory = space == Space::shared ? block.shared : block.parameters;
  if (space == Space::local) {
    memory = std::span(warp.local).subspan(lane * local_bytes, local_bytes);
  }
  return address + bytes <= memory.size() ? memory.data() + address : nullptr;
}

void locate_each(Warp& warp, BlockState& owner, Accesses& a) {
  for_each_lane(a.lanes, [&](int lane) {
    const u64 address = a.address[lane];
    a.host[lane] = find(warp, owner, a.space, address, a.bytes, lane);
    if (a.host[lane] != nullptr && address % a.alignment == 0) return;
    throw Fault("{} {} of {} bytes at {}", a.host[lane] != nullptr ? "misaligned" : "out-of-bounds",
                name_of(a.access), a.bytes, warp.block->describe(a.space, address))
        .in_lane(lane);
  });
}

/// The lanes nearly always lie in one allocation, which is then looked for once.
void locate(Warp& warp, BlockState& owner, Accesses& a) {
  const u64 first = a.address[std::countr_zero(a.lanes)];
  for_each_lane(~a.lanes, [&](int lane) { a.address[lane] = first; });
  const u64 valid_bits = a.space == Space::global ? ~u64{0} : UINT32_MAX;
  // Signed, since AVX2 compares only those. No valid address is negative.
  s64 lowest = INT64_MAX;
  s64 highest = 0;
  u64 any_bits = 0;
  for (u64& address : a.address) {
    address &= valid_bits;
    lowest = std::min(lowest, s64(address));
    highest = std::max(highest, s64(address));
    any_bits |= address;
  }
  a.begin = lowest;
  a.end = u64(highest) + a.bytes;
  const bool is_plain = lowest >= 0 && (any_bits & (a.alignment - 1)) == 0;
  std::byte* const start = is_plain && a.space != Space::local
                               ? find(warp, owner, a.space, a.begin, a.end - a.begin, 0)
                               : nullptr;
  if (start == nullptr) {
    locate_each(warp, owner, a);
    return;
  }
  for (int lane = 0; lane < kLanes; ++lane) a.host[lane] = start + (a.address[lane] - lowest);
}

/// A warp that waits on a flag gives up its turn, and in the end so does its cluster.
void watch_for_polling(Warp& warp, const Accesses& a) {
  u64 value = 0;
  std::memcpy(&value, a.host[std::countr_zero(a.lanes)],
              std::min<std::size_t>(a.bytes, sizeof value));
  Poll& poll = warp.poll;
  if (poll.op != a.op && poll.op != nullptr && ++poll.others <= kRepeatsOfAPoll) return;
  const bool repeats = poll.op == a.op && poll.address == a.begin && poll.value == value;
  poll = {a.op, a.begin, value, std::countr_zero(a.lanes), repeats ? poll.repeats + 1 : 0};
  if (poll.repeats < kRepeatsOfAPoll) return;
  warp.loops_left = 1;
  ++warp.block->polls;
}

/// An atomic that only looks, as a failed compare-and-swap does, changes nothing.
bool changed_memory(const Accesses& a) {
  if (a.access != Access::atomic || a.op->dst.size == 0) return a.access != Access::read;
  bool changed = false;
  for_each_lane(a.lanes, [&](int lane) {
    changed |= std::memcmp(a.host[lane], a.data_of(lane), a.bytes) != 0;
  });
  return changed;
}

/// `owner` is the block whose shared memory is meant.
void perform_at(Warp& warp, BlockState& owner, Accesses& a) {
  locate(warp, owner, a);
  BlockState& block = *warp.block;
  Sanitizer* const sanitizer = block.sanitizer;
  if (sanitizer != nullptr) sanitizer->count(warp, a);
  if (a.space == Space::global) {
    if (block.port.must_defer(a)) {
      block.port.defer(a, sanitizer != nullptr ? sanitizer->past_of(warp) : Past{});
      return;
    }
    if (a.op->scope != Scope::none && a.op->dst.size != 0) watch_for_polling(warp, a);
  }
  if (sanitizer != nullptr) sanitizer->check(warp, a, *owner.sanitizer);
  a.carry_out();
  if (a.space == Space::local || !changed_memory(a)) return;
  ++block.events;
  if (a.space == Space::global) ++block.port.changes;
}

/// Calls perform_part(key, part) for the lanes of each key that their addresses have.
template <class KeyOf, class PerformPart>
void split(Accesses& accesses, const KeyOf& key_of, const PerformPart& perform_part) {
  for (Mask left = accesses.lanes; left != 0;) {
    const auto key = key_of(accesses.address[std::countr_zero(left)]);
    Accesses part = accesses;
    part.lanes = 0;
    for_each_lane(
        left, [&](int lane) { part.lanes |= Mask(key_of(accesses.address[lane]) == key) << lane; });
    perform_part(key, part);
    for_each_lane(part.lanes, [&](int lane) { accesses.host[lane] = part.host[lane]; });
    left &= ~part.lanes;
  }
}

void perform_in_space(Warp& warp, Accesses& accesses) {
  if (accesses.space != Space::shared || !warp.block->program.maps_addresses) [[likely]] {
    perform_at(warp, *warp.block, accesses);
    return;
  }
  const auto owner_of = [&](u64 address) { return &block_of(warp).owner_of(u32(address)); };
  split(accesses, owner_of, [&](Block* owner, Accesses& part) {
    for_each_lane(part.lanes,
                  [&](int lane) { part.address[lane] = offset_of(part.address[lane]); });
    perform_at(warp, *owner, part);
  });
}

template <std::size_t Bytes>
void write_lanes(const Accesses& a) {
  for_each_lane(a.lanes,
                [&](int lane) { std::memcpy(a.host[lane], a.data + Bytes * lane, Bytes); });
}

}  // namespace

std::string_view name_of(Access access) {
  return std::array{"read", "write", "atomic", "cp.async"}.at(static_cast<u8>(access));
}

Mask Accesses::threads_of(int lane) const {
  return issue ? issue->lanes : Mask{1} << lane;
}

void Accesses::carry_out() const {
  constexpr std::array kWrites{write_lanes<1>, write_lanes<2>,  write_lanes<4>,
                               write_lanes<8>, write_lanes<16>, write_lanes<kMostBytes>};
  if (access == Access::write) kWrites.at(std::countr_zero(bytes))(*this);
  if (access != Access::atomic) return;
  for_each_lane(lanes, [&](int lane) { update(*op, space, host[lane], data_of(lane)); });
}

void perform(Warp& warp, Accesses& accesses) {
  if (accesses.lanes == 0) return;
  if (accesses.space != Space::generic) {
    perform_in_space(warp, accesses);
    return;
  }
  split(accesses, space_of, [&](Space space, Accesses& part) {
    part.space = space;
    perform_in_space(warp, part);
  });
}

const std::byte* read_one(Warp& warp, const Op& op, int lane, u64 address, u32 bytes) {
  Accesses read(op, Access::read, bytes, Mask{1} << lane);
  read.space = Space::generic;
  read.address.fill(address);
  perform(warp, read);
  return read.host[lane];
}

}  // namespace ptxemu
