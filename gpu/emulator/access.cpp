#include "gpu/emulator/access.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {
namespace {

Space space_of(u64 generic_address) {
  switch (generic_address >> 32 << 32) {
    case kSharedWindow: return Space::shared;
    case kLocalWindow: return Space::local;
    case kParamWindow: return Space::param;
    default: return Space::global;
  }
}

/// The host bytes behind an address of one space, or null if they are out of bounds.
std::byte* find(Warp& warp, Space space, u64 address, u64 bytes, int lane) {
  BlockState& block = *warp.block;
  if (space == Space::global) return block.global.find(address, bytes);
  const std::size_t local_bytes = block.program.local_bytes;
  const std::span<std::byte> memory =
      space == Space::local ? std::span(warp.local).subspan(lane * local_bytes, local_bytes)
                            : (space == Space::shared ? block.shared : block.parameters);
  return address + bytes <= memory.size() ? memory.data() + address : nullptr;
}

void locate_each(Warp& warp, Accesses& a) {
  for_each_lane(a.lanes, [&](int lane) {
    const u64 address = a.address[lane];
    a.host[lane] = find(warp, a.space, address, a.bytes, lane);
    if (a.host[lane] != nullptr && address % a.alignment == 0) return;
    throw Fault("{} {} of {} bytes at {}", a.host[lane] != nullptr ? "misaligned" : "out-of-bounds",
                name_of(a.access), a.bytes, warp.block->describe(a.space, address))
        .in_lane(lane);
  });
}

/// The lanes nearly always lie in one allocation, which is then looked for once.
void locate(Warp& warp, Accesses& a) {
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
                               ? find(warp, a.space, a.begin, a.end - a.begin, 0)
                               : nullptr;
  if (start == nullptr) {
    locate_each(warp, a);
    return;
  }
  for (int lane = 0; lane < kLanes; ++lane) a.host[lane] = start + (a.address[lane] - lowest);
}

void perform_in_space(Warp& warp, Accesses& a) {
  locate(warp, a);
  GlobalPort& port = warp.block->port;
  Sanitizer* const sanitizer = warp.block->sanitizer;
  if (sanitizer != nullptr) sanitizer->count(warp, a);
  if (a.space == Space::global && port.must_defer(a)) {
    port.defer(a, sanitizer != nullptr ? sanitizer->past_of(warp) : Past{});
    return;
  }
  if (sanitizer != nullptr) sanitizer->check(warp, a);
  a.carry_out();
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
  for (Mask left = accesses.lanes; left != 0;) {
    Accesses part = accesses;
    part.space = space_of(accesses.address[std::countr_zero(left)]);
    part.lanes = 0;
    for_each_lane(left, [&](int lane) {
      part.lanes |= Mask(space_of(accesses.address[lane]) == part.space) << lane;
    });
    perform_in_space(warp, part);
    for_each_lane(part.lanes, [&](int lane) { accesses.host[lane] = part.host[lane]; });
    left &= ~part.lanes;
  }
}

const std::byte* read_one(Warp& warp, const Op& op, int lane, u64 address, u32 bytes) {
  Accesses read(op, Access::read, bytes, Mask{1} << lane);
  read.space = Space::generic;
  read.address.fill(address);
  perform(warp, read);
  return read.host[lane];
}

}  // namespace ptxemu
