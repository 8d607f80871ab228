// The two 8-bit floating-point formats. E5M2 is the top byte of an fp16. E4M3 has no infinity, and
// uses that exponent for numbers, but for one NaN of each sign.
#pragma once

#include <limits>

#include "gpu/emulator/half.hpp"

namespace ptxemu {

inline constexpr u32 kFloat8NaN = 0x7f;

struct E4M3 {
  static constexpr int kFractionBits = 3;
  static constexpr int kMinExponent = -6;
  static constexpr float kLargest = 448;

  /// Reads the low 8 bits. Exact.
  static float widen(u32 byte) {
    // The factor is the difference between fp16's bias and this format's.
    const float finite = F16::widen((byte & 0x80) << 8 | (byte & 0x7f) << 7) * 0x1p8F;
    return (byte & 0x7f) == kFloat8NaN ? std::numeric_limits<float>::quiet_NaN() : finite;
  }
};

struct E5M2 {
  static constexpr int kFractionBits = 2;
  static constexpr int kMinExponent = -14;
  static constexpr float kLargest = 57344;

  static float widen(u32 byte) { return F16::widen(byte << 8); }
};

/// Rounds to nearest with ties to even. Infinity, like all that is too large, gives kLargest.
template <class Format>
u32 narrow_saturating(float x) {
  constexpr int kDropped = 23 - Format::kFractionBits;
  constexpr u32 kSmallestNormal = u32{127 + Format::kMinExponent} << 23;
  // Adding this leaves exactly a subnormal's bits at the bottom of a float.
  constexpr u32 kAligner = kSmallestNormal + (u32{kDropped} << 23);

  const float size = std::min(std::abs(x), Format::kLargest);
  const u32 bits = std::bit_cast<u32>(size);
  const u32 subnormal = std::bit_cast<u32>(size + std::bit_cast<float>(kAligner)) - kAligner;
  const u32 rebiased = bits - kSmallestNormal + (1U << 23);
  const u32 normal = (rebiased + (1U << (kDropped - 1)) - 1 + (bits >> kDropped & 1)) >> kDropped;
  const u32 sign = std::bit_cast<u32>(x) >> 24 & 0x80;
  return std::isnan(x) ? kFloat8NaN : sign | (bits < kSmallestNormal ? subnormal : normal);
}

}  // namespace ptxemu
