// A tensor map tells the tensor memory accelerator (TMA) where a tensor lies in global memory, and
// what box of it one copy moves. Its layout is NVIDIA's secret, so this one is the emulator's own.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

inline constexpr u32 kPieceBytes = 16;  // a bulk copy moves these, and a swizzle keeps them whole
inline constexpr std::size_t kMostRank = 5;

/// Where a swizzle that is `width` bytes wide puts a shared address. A width of 16 is none.
inline u32 swizzled(u32 address, u32 width) {
  return address ^ (address >> 7 & (width / kPieceBytes - 1)) << 4;
}

/// Sixteen bytes of global memory. Only the first `bytes` of them lie inside the tensor.
struct Piece {
  u64 address;
  u32 bytes;
};

/// Axes are innermost first. The types and the other choices are numbered as in cuda.h.
struct TensorMap {
  u64 address = 0;
  u64 spare = 0;  // CuTe clears a bit of these bytes
  std::array<u64, kMostRank> sizes{};
  std::array<u64, kMostRank - 1> strides{};  // in bytes, from the second axis on
  std::array<u32, kMostRank> box{};
  std::array<u8, kMostRank> steps{};
  u8 rank_less_1 = 0;
  u8 type = 0;
  u8 interleave = 0;
  u8 swizzle = 0;
  u8 fills_with_nan = 0;
  std::array<u8, 10> unused{};

  [[nodiscard]] std::size_t rank() const { return rank_less_1 + 1U; }
  [[nodiscard]] Type element() const;
  [[nodiscard]] u32 swizzle_width() const { return kPieceBytes << swizzle; }

  /// Why the driver would refuse it, if it would. Throws Unmodelled for an interleaved one.
  [[nodiscard]] std::optional<std::string> flaw() const;

  /// The box with this corner, in the order of shared memory. Throws Fault if that is misaligned.
  [[nodiscard]] std::vector<Piece> box_at(std::span<const s32> corner) const;
};

static_assert(sizeof(TensorMap) == 128);

/// The arguments of cuTensorMapEncodeTiled.
struct TensorMapRequest {
  int type;
  u64 address;
  std::vector<u64> sizes;
  std::vector<u64> strides;
  std::vector<u32> box;
  std::vector<u32> steps;
  int interleave = 0;
  int swizzle = 0;
  int fill = 0;
};

/// Throws Refused where the driver returns an error, and otherwise as TensorMap::flaw() does.
TensorMap encode(const TensorMapRequest& request);

}  // namespace ptxemu
