#include "oracle/format.hpp"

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
    case DType::fp16: write(static_cast<_Float16>(narrow), to); break;
    case DType::bf16: write(std::uint16_t(std::bit_cast<std::uint32_t>(narrow) >> 16), to); break;
    case DType::fp32: write(narrow, to); break;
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
    case DType::fp16: return static_cast<float>(read<_Float16>(from));
    case DType::bf16: return std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(from)} << 16);
    case DType::fp32: return read<float>(from);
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

}  // namespace attncheck
