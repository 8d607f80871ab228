#include "oracle/format.hpp"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace attncheck {
namespace {

// In the order of DType.
constexpr auto kFormats = std::to_array<Format>({
    {"fp16", 2, 11, -14, 65504.0},
    {"bf16", 2, 8, -126, 0x1.fep127},
    {"fp32", 4, 24, -126, std::numeric_limits<float>::max()},
    {"e4m3", 1, 4, -6, 448.0},
    {"e5m2", 1, 3, -14, 57344.0},
    {"fp64", 8, 53, -1022, std::numeric_limits<double>::max()},
    {"bool", 1},
    {"uint8", 1},
    {"int16", 2},
    {"uint16", 2},
    {"int32", 4},
    {"int64", 8},
});

template <class T>
T read(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

// E5M2 is the upper byte of fp16. E4M3 has fp16's bits without the top one of the exponent, once it
// is scaled by the difference of their biases.
constexpr float kE4m3ToHalf = 0x1p-8F;
constexpr unsigned kE4m3Nan = 0x7f;

unsigned half_bits(float x) {
  return _cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT);
}

float from_half_bits(unsigned bits) {
  return _cvtsh_ss(std::uint16_t(bits));
}

std::uint8_t to_e4m3(float x) {
  const unsigned half = half_bits(x * kE4m3ToHalf);
  return std::isfinite(x) ? (half >> 8 & 0x80) | (half >> 7 & 0x7f) : kE4m3Nan;
}

float from_e4m3(unsigned bits) {
  if ((bits & 0x7f) == kE4m3Nan) return NAN;
  return from_half_bits((bits & 0x80) << 8 | (bits & 0x7f) << 7) / kE4m3ToHalf;
}

}  // namespace

const Format& format_of(DType type) {
  return kFormats.at(static_cast<std::size_t>(type));
}

double ulp(DType type, double x) {
  constexpr std::uint64_t kExponentField = 0x7ffULL << 52;
  const Format& format = format_of(type);
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & kExponentField);
  const auto lowest = std::bit_cast<double>(std::uint64_t(1023 + format.min_exponent) << 52);
  return std::max(binade, lowest) / static_cast<double>(1ULL << (format.precision - 1));
}

double round_to(DType type, double x) {
  if (!std::isfinite(x)) return x;
  // Going through float would round twice.
  const double step = ulp(type, x);
  const double rounded = std::nearbyint(x / step) * step;
  return std::abs(rounded) > format_of(type).max ? std::copysign(HUGE_VAL, x) : rounded;
}

void store(DType type, double x, std::byte* to) {
  const auto narrow = is_floating(type) ? static_cast<float>(round_to(type, x)) : 0.0F;
  switch (type) {
    case DType::fp16: write(std::uint16_t(half_bits(narrow)), to); break;
    case DType::bf16: write(std::uint16_t(std::bit_cast<std::uint32_t>(narrow) >> 16), to); break;
    case DType::fp32: write(narrow, to); break;
    case DType::e4m3: write(to_e4m3(narrow), to); break;
    case DType::e5m2: write(std::uint8_t(half_bits(narrow) >> 8), to); break;
    case DType::fp64: write(x, to); break;
    case DType::boolean:
    case DType::uint8: write(static_cast<std::uint8_t>(x), to); break;
    case DType::int16: write(static_cast<std::int16_t>(x), to); break;
    case DType::uint16: write(static_cast<std::uint16_t>(x), to); break;
    case DType::int32: write(static_cast<std::int32_t>(x), to); break;
    case DType::int64: write(static_cast<std::int64_t>(x), to); break;
  }
}

double load(DType type, const std::byte* from) {
  switch (type) {
    case DType::fp16: return from_half_bits(read<std::uint16_t>(from));
    case DType::bf16: return std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(from)} << 16);
    case DType::fp32: return read<float>(from);
    case DType::e4m3: return from_e4m3(read<std::uint8_t>(from));
    case DType::e5m2: return from_half_bits(unsigned{read<std::uint8_t>(from)} << 8);
    case DType::boolean:
    case DType::uint8: return read<std::uint8_t>(from);
    case DType::int16: return read<std::int16_t>(from);
    case DType::uint16: return read<std::uint16_t>(from);
    case DType::int32: return read<std::int32_t>(from);
    case DType::int64: return static_cast<double>(read<std::int64_t>(from));
    case DType::fp64: break;
  }
  return read<double>(from);
}

bool may_pair(DType of_q, DType of_keys) {
  const auto is_half = [](DType type) { return type == DType::fp16 || type == DType::bf16; };
  return is_fp8(of_keys) ? is_half(of_q) : is_half(of_keys) && of_q == DType::fp32;
}

}  // namespace attncheck
