// The state that instructions act on.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "gpu/emulator/memory.hpp"
#include "gpu/emulator/program.hpp"
#include "gpu/emulator/ptx/type.hpp"
#include "gpu/emulator/tensor_core.hpp"

namespace ptxemu {

struct alignas(64) Plane : std::array<u32, kLanes> {};

/// What the warps of a block share.
struct BlockState {
  const Program& program;
  GlobalMemory& global;
  TensorCore tensor_core;
  std::vector<std::byte> parameters;
  std::vector<std::byte> shared;
  // The reduction of the barrier that is being released.
  u32 barrier_threads = 0;
  u32 barrier_votes = 0;
};

/// A cp.async that has not been waited for. Its data lands only then, so that a missing wait shows.
struct PendingCopy {
  std::byte* to;
  std::array<std::byte, 16> data;
  u8 bytes;
  u8 lane;
  u32 group;
};

enum class Access : u8 { read, write };

struct Warp {
  BlockState* block = nullptr;
  std::vector<Plane> registers;
  std::vector<std::byte> local;  // lane after lane
  std::vector<PendingCopy> copies;
  std::array<u32, kLanes> committed_groups{};

  Plane& operator[](Slot slot) { return registers[slot]; }

  /// The host bytes behind an address. Throws Fault if they are out of bounds, or if the address is
  /// not a multiple of `bytes`, which is a power of two.
  template <Space S>
  std::byte* resolve(u64 address, u32 bytes, int lane, Access access) {
    std::byte* found = find<S>(address, bytes, lane);
    if (found == nullptr || (address & (bytes - 1)) != 0) [[unlikely]] {
      bad_access(S, address, bytes, lane, access, found != nullptr);
    }
    return found;
  }

  /// Null if out of bounds.
  template <Space S>
  std::byte* find(u64 address, u32 bytes, int lane) {
    const auto within = [&](std::span<std::byte> memory) -> std::byte* {
      const auto offset = static_cast<u32>(address);  // these spaces have 32-bit addresses
      return u64{offset} + bytes <= memory.size() ? memory.data() + offset : nullptr;
    };
    if constexpr (S == Space::global) {
      return block->global.find(address, bytes);
    } else if constexpr (S == Space::shared) {
      return within(block->shared);
    } else if constexpr (S == Space::param) {
      return within(block->parameters);
    } else if constexpr (S == Space::local) {
      const std::size_t size = block->program.local_bytes;
      return within(std::span(local).subspan(lane * size, size));
    } else {
      switch (address >> 32 << 32) {
        case kSharedWindow: return find<Space::shared>(address, bytes, lane);
        case kLocalWindow: return find<Space::local>(address, bytes, lane);
        case kParamWindow: return find<Space::param>(address, bytes, lane);
        default: return find<Space::global>(address, bytes, lane);
      }
    }
  }

  [[noreturn]] void bad_access(Space space, u64 address, u32 bytes, int lane, Access access,
                               bool in_bounds) const;
};

/// The lanes in which a predicate is true.
Mask true_lanes(const Plane& predicate);

/// to = from, in the active lanes.
void blend(Plane& to, const Plane& from, Mask active);

inline void assign(Plane& to, const Plane& from, Mask active) {
  if (active == kAllLanes) [[likely]] {
    to = from;
  } else {
    blend(to, from, active);
  }
}

inline bool has_lane(Mask mask, int lane) {
  return (mask >> lane & 1U) != 0;
}

template <class Visit>
void for_each_lane(Mask mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

}  // namespace ptxemu
