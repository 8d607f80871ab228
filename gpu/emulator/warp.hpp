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

class Sanitizer;

/// What the warps of a block share.
struct BlockState {
  const Program& program;
  GlobalMemory& global;
  TensorCore tensor_core;
  std::vector<std::byte> parameters;
  std::vector<std::byte> shared;
  Poison poison = Poison::nan;
  Sanitizer* sanitizer = nullptr;
  // The reduction of the barrier that is being released.
  u32 barrier_threads = 0;
  u32 barrier_votes = 0;

  /// "offset 8 of 64 bytes of shared memory"
  [[nodiscard]] std::string describe(Space space, u64 address) const;
};

/// A cp.async that has not been waited for. Its data lands only then, so that a missing wait shows.
struct PendingCopy {
  std::byte* to;
  std::array<std::byte, 16> data;
  u8 bytes;
  u8 lane;
  u32 group;
};

/// `copy` is what a cp.async does to its target.
enum class Access : u8 { read, write, atomic, copy };

std::string_view name_of(Access access);

/// One lane's part in an instruction, before it is carried out.
struct Touch {
  Space space;  // never generic
  Access access;
  int lane;
  u32 bytes;
  u64 address;  // within the space
  std::byte* host;
  const std::byte* data;  // what a write or a copy brings
};

struct Warp {
  BlockState* block = nullptr;
  u32 index = 0;  // within the block
  std::vector<Plane> registers;
  std::vector<std::byte> local;  // lane after lane
  std::vector<PendingCopy> copies;
  std::array<u32, kLanes> committed_groups{};

  Plane& operator[](Slot slot) { return registers[slot]; }

  /// The host bytes behind an address. Throws Fault if they are out of bounds, or if the address is
  /// not a multiple of `bytes`, which is a power of two. A write gives its `data`.
  template <Space S>
  std::byte* resolve(u64 address, u32 bytes, int lane, Access access, const void* data = nullptr) {
    if constexpr (S == Space::generic) {
      switch (address >> 32 << 32) {
        case kSharedWindow: return resolve<Space::shared>(address, bytes, lane, access, data);
        case kLocalWindow: return resolve<Space::local>(address, bytes, lane, access, data);
        case kParamWindow: return resolve<Space::param>(address, bytes, lane, access, data);
        default: return resolve<Space::global>(address, bytes, lane, access, data);
      }
    } else {
      // The other spaces have 32-bit addresses.
      const u64 at = S == Space::global ? address : static_cast<u32>(address);
      return admit({S, access, lane, bytes, at, find<S>(at, bytes, lane),
                    static_cast<const std::byte*>(data)},
                   bytes);
    }
  }

  /// As resolve(), for an access whose host bytes have been looked for.
  [[nodiscard]] std::byte* admit(const Touch& touch, u32 alignment) const {
    if (touch.host == nullptr || (touch.address & (alignment - 1)) != 0) [[unlikely]] {
      refuse(touch);
    }
    if (block->sanitizer != nullptr) watch(touch);
    return touch.host;
  }

 private:
  /// The host bytes behind an address of one space, or null if they are out of bounds.
  template <Space S>
  std::byte* find(u64 address, u32 bytes, int lane) {
    const auto within = [&](std::span<std::byte> memory) -> std::byte* {
      return address + bytes <= memory.size() ? memory.data() + address : nullptr;
    };
    if constexpr (S == Space::global) {
      return block->global.find(address, bytes);
    } else if constexpr (S == Space::local) {
      const std::size_t size = block->program.local_bytes;
      return within(std::span(local).subspan(lane * size, size));
    } else {
      return within(S == Space::shared ? block->shared : block->parameters);
    }
  }

  // By value, so that the usual path need not keep it in memory.
  [[noreturn]] void refuse(Touch touch) const;
  void watch(Touch touch) const;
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

}  // namespace ptxemu
