// The .approx instructions. PTX gives only their worst error, so each returns the true result
// moved by a hash of its operands, within that error. A kernel therefore cannot pass by leaning on
// particular last bits, and yet a run repeats. Zeros, infinities and powers of two are exact.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "gpu/emulator/program.hpp"

namespace ptxemu::approximate {

/// A number in [-1, 1] that is a hash of the operands.
inline double noise(float a, float b = 0) {
  u32 h = (std::bit_cast<u32>(a) ^ std::rotl(std::bit_cast<u32>(b), 13)) * 0x9e3779b1U;
  h = (h ^ h >> 15) * 0x85ebca6bU;
  return static_cast<s32>(h ^ h >> 13) * 0x1p-31;
}

inline float disturb(double exact, double relative) {
  const bool power_of_two = std::bit_cast<u64>(exact) << 12 == 0;
  return static_cast<float>(exact * (1 + (power_of_two ? 0 : relative)));
}

// A relative error of 2^-24 is at most one ulp, and the final rounding adds half of one.
inline constexpr double kUlp = 0x1p-24;

/// Within 2 ulp. A polynomial, since this is in the inner loop of every softmax and must vectorise.
inline float ex2(float a) {
  const double x = std::min(std::max(double{a}, -200.0), 200.0);
  // Adding this leaves the nearest integer, plus the exponent's bias, in the low bits.
  constexpr double kShifter = 0x1.8p52 + 1023;
  const double shifted = x + kShifter;
  const double r = (x - (shifted - kShifter)) * std::numbers::ln2;
  double series = 1;  // of exp(r): for |r| < 0.35, nine terms leave 2^-37
#pragma GCC unroll 9
  for (int n = 9; n > 0; --n) series = std::fma(series, r * (1.0 / n), 1.0);
  const auto power = std::bit_cast<double>(std::bit_cast<u64>(shifted) << 52);
  return disturb(series * power, 1.4 * kUlp * noise(a));
}

/// Within 2^-22: absolute between 1/2 and 2, and relative elsewhere.
inline float lg2(float a) {
  const double exact = std::log2(double{a});
  if (!std::isfinite(exact) || exact == std::trunc(exact)) return static_cast<float>(exact);
  return static_cast<float>(exact + 2.9 * kUlp * noise(a) * std::max(std::abs(exact), 1.0));
}

/// 1 / a, within 1 ulp.
inline float rcp(float a) {
  return disturb(1 / double{a}, 0.49 * kUlp * noise(a));
}

/// The square root, with a relative error of at most 2^-23.
inline float sqrt(float a) {
  return disturb(std::sqrt(double{a}), 0.9 * kUlp * noise(a));
}

/// The reciprocal square root, with a relative error of at most 2^-22.9.
inline float rsqrt(float a) {
  return disturb(1 / std::sqrt(double{a}), kUlp * noise(a));
}

/// Within 2 ulp, so the error must not carry a finite quotient to infinity.
inline float div_full(float a, float b) {
  const double exact = double{a} / b;
  const float result = disturb(exact, 1.4 * kUlp * noise(a, b));
  return std::isinf(result) ? static_cast<float>(exact) : result;
}

/// a / b as div.approx gives it: as div.full does, but the reciprocal of a divisor above 2^126 is
/// zero.
inline float div(float a, float b) {
  return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : div_full(a, b);
}

/// tanh within a relative error. Subnormals pass through unchanged.
inline float tanh_within(float a, double relative) {
  if (std::abs(a) < 0x1p-126F) return a;
  return std::clamp(disturb(std::tanh(double{a}), 0.99 * relative * noise(a)), -1.0F, 1.0F);
}

/// tanh, with a relative error of at most 2^-11.
inline float tanh(float a) {
  return tanh_within(a, 0x1p-11);
}

/// The sine, with an absolute error of at most 2^-20.5.
inline float sin(float a) {
  return a == 0 ? a : static_cast<float>(std::sin(double{a}) + 0x1p-21 * noise(a));
}

inline float cos(float a) {
  return a == 0 ? 1.0F : static_cast<float>(std::cos(double{a}) + 0x1p-21 * noise(a));
}

}  // namespace ptxemu::approximate
