// The two 16-bit floating-point formats. The conversions are written without branches or calls, so
// that loops over lanes vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

enum class Round : u8 { nearest, zero, down, up };

inline constexpr u32 kHalfNaN = 0x7fff;

struct F16 {
  static constexpr int kFractionBits = 10;
  static constexpr int kMinExponent = -14;
  static constexpr u32 kInfinity = 0x7c00;

  /// Reads the low 16 bits. Exact.
  static float widen(u32 half) {
    const u32 shifted = (half & 0x7fff) << 13;
    // The factor corrects the exponent's bias, and normalises a subnormal.
    const u32 finite = std::bit_cast<u32>(std::bit_cast<float>(shifted) * 0x1p112F);
    const u32 magnitude = shifted >= kInfinity << 13 ? shifted | 0x7f800000 : finite;
    return std::bit_cast<float>(magnitude | (half & 0x8000) << 16);
  }

  /// Rounds a float to 16 bits, to nearest with ties to even.
  static u32 narrow(float x) {
    const u32 bits = std::bit_cast<u32>(x) & 0x7fffffff;
    // Adding 0.5 leaves exactly the subnormal's bits at the bottom of a float.
    const u32 subnormal = std::bit_cast<u32>(std::abs(x) + 0.5F) - std::bit_cast<u32>(0.5F);
    const u32 normal = (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    const u32 magnitude = bits < 113U << 23 ? subnormal : std::min(normal, kInfinity);
    return bits > 0x7f800000 ? kHalfNaN : magnitude | (std::bit_cast<u32>(x) >> 16 & 0x8000);
  }
};

struct BF16 {
  static constexpr int kFractionBits = 7;
  static constexpr int kMinExponent = -126;
  static constexpr u32 kInfinity = 0x7f80;

  static float widen(u32 half) { return std::bit_cast<float>(half << 16); }

  static u32 narrow(float x) {
    const u32 bits = std::bit_cast<u32>(x);
    return (bits & 0x7fffffff) > 0x7f800000 ? kHalfNaN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

inline double round_to_integer(double x, Round round) {
  switch (round) {
    case Round::zero: return std::trunc(x);
    case Round::down: return std::floor(x);
    case Round::up: return std::ceil(x);
    case Round::nearest: break;
  }
  return std::nearbyint(x);
}

/// Rounds a double once, in any direction.
template <class Half>
u32 narrow(double x, Round round) {
  if (x == 0 || !std::isfinite(x)) return Half::narrow(static_cast<float>(x));
  const int shift = Half::kFractionBits - std::max(std::ilogb(x), Half::kMinExponent);
  const double rounded = std::ldexp(round_to_integer(std::ldexp(x, shift), round), -shift);
  const u32 half = Half::narrow(static_cast<float>(rounded));
  const bool inward = round == Round::zero || round == (x > 0 ? Round::down : Round::up);
  return inward && (half & 0x7fff) == Half::kInfinity ? half - 1 : half;
}

}  // namespace ptxemu
