// What the lanes of one instruction do to memory.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

struct Issue;

/// `copy` is what a cp.async does to its target.
enum class Access : u8 { read, write, atomic, copy };

std::string_view name_of(Access access);

/// Carries out one lane's atomic. `operands` has b and then c, and is given the old value.
using AtomicUpdate = void (*)(const Op& op, Space space, std::byte* at, std::byte* operands);

struct Accesses {
  static constexpr u32 kMostBytes = 32;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are filled once, later
  Accesses(const Op& of, Access kind, u32 size, Mask active)
      : op(&of), space(of.space), access(kind), bytes(size), alignment(size), lanes(active) {}

  const Op* op;
  Space space;
  Access access;
  u32 bytes;      // of each lane
  u32 alignment;  // a power of two
  Mask lanes;
  std::byte* data = nullptr;      // what each lane brings, unless it reads
  AtomicUpdate update = nullptr;  // of an atomic
  /// If the sanitizer is on and these belong to a bulk copy, whose pieces take the place of lanes.
  std::shared_ptr<const Issue> issue;
  std::array<u64, kLanes> address;

  // These are set once the addresses have been checked.
  std::array<std::byte*, kLanes> host;
  u64 begin = 0;  // the range that holds all of the lanes' bytes
  u64 end = 0;

  [[nodiscard]] u32 data_bytes() const { return access == Access::atomic ? 2 * bytes : bytes; }
  [[nodiscard]] std::byte* data_of(int lane) const {
    return data + std::size_t{data_bytes()} * lane;
  }

  /// The threads of the warp that are behind a lane's access.
  [[nodiscard]] Mask threads_of(int lane) const;

  /// Changes the memory, lane after lane. What a read or a copy does is left to its instruction.
  void carry_out() const;
};

/// Room for the data of any instruction.
using LaneData = std::array<std::byte, std::size_t{kLanes} * Accesses::kMostBytes>;

/// Finds the host bytes behind the addresses, shows the accesses to the sanitizer and carries them
/// out. Throws Fault if one is out of bounds or misaligned.
void perform(Warp& warp, Accesses& accesses);

/// Performs a read by one lane, at a generic address, and returns its host bytes.
const std::byte* read_one(Warp& warp, const Op& op, int lane, u64 address, u32 bytes);

}  // namespace ptxemu
