#include "gpu/emulator/tensor_core.hpp"

#include <algorithm>
#include <cmath>

#include "gpu/emulator/half.hpp"

namespace ptxemu {
namespace {

int min_exponent(Type type) {
  return type == Type::f16 ? F16::kMinExponent : BF16::kMinExponent;
}

float round_toward_zero(double x) {
  const auto nearest = static_cast<float>(x);
  if (std::abs(x) >= 0x1p128) return nearest;  // overflow was not measured; this gives infinity
  return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.0F) : nearest;
}

}  // namespace

Factor factor_of(float value, int lowest) {
  const int field = static_cast<int>(std::bit_cast<u32>(value) >> 23 & 0xff);
  return {value, value == 0 ? kZeroExponent : std::max(field - 127, lowest)};
}

float sum_float8_block(Type accumulator, std::span<const Factor> a, std::span<const Factor> b,
                       float c) {
  constexpr int kFractionBits = 13;
  int e = std::max(BF16::kMinExponent, factor_of(c, min_exponent(accumulator)).exponent);
  for (std::size_t k = 0; k < a.size(); ++k) e = std::max(e, a[k].exponent + b[k].exponent);

  // Infinities and NaN pass through these steps as they would through a plain sum.
  const double scale = std::ldexp(1.0, kFractionBits - e);
  double sum = 0.0 + std::trunc(c * scale);  // the 0.0 makes a sum of zeros positive
  for (std::size_t k = 0; k < a.size(); ++k) sum += std::trunc(scale * a[k].value * b[k].value);
  sum /= scale;
  if (accumulator == Type::f16) return F16::widen(narrow<F16>(sum, Round::nearest));
  const u32 exact = std::bit_cast<u32>(static_cast<float>(sum));
  return std::bit_cast<float>(exact & ~u32{0} << (23 - kFractionBits));
}

float sum_block(const TensorCore& core, Type input, Type accumulator, std::span<const float> a,
                std::span<const float> b, float c) {
  const auto exponent = [](float x, Type type) {
    return factor_of(x, min_exponent(type)).exponent;
  };
  double plain = c;
  for (std::size_t k = 0; k < a.size(); ++k) plain += double{a[k]} * b[k];
  if (!std::isfinite(plain)) return static_cast<float>(plain);

  int e = std::max(accumulator == Type::f16 ? core.f16_floor : core.f32_floor,
                   exponent(c, accumulator));
  for (std::size_t k = 0; k < a.size(); ++k) {
    e = std::max(e, exponent(a[k], input) + exponent(b[k], input));
  }
  const double scale = std::ldexp(1.0, 23 + core.extra_bits - e);
  double sum = 0.0 + std::trunc(c * scale);  // the 0.0 makes a sum of zeros positive
  for (std::size_t k = 0; k < a.size(); ++k) sum += std::trunc(double{a[k]} * b[k] * scale);
  sum /= scale;
  return accumulator == Type::f16 ? F16::widen(narrow<F16>(sum, Round::nearest))
                                  : round_toward_zero(sum);
}

}  // namespace ptxemu
