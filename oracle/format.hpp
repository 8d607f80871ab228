// The types of tensor elements, and rounding to those that are floating-point.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace attncheck {

enum class DType : std::uint8_t {
  fp16,
  bf16,
  fp32,
  e4m3,  // the FP8 type with no infinity, which PyTorch calls float8_e4m3fn
  e5m2,
  fp64,
  boolean,
  uint8,
  int16,
  uint16,
  int32,
  int64
};

/// The types that a kernel may take Q, K and V in.
inline constexpr std::array kKernelTypes{DType::fp16, DType::bf16, DType::fp32, DType::e4m3,
                                         DType::e5m2};

inline constexpr std::array kFp8Types{DType::e4m3, DType::e5m2};

/// Whether K and V may have another type than Q: FP8 beside 16 bits, or 16 bits beside float32.
bool may_pair(DType of_q, DType of_keys);

constexpr bool is_fp8(DType type) {
  return type == DType::e4m3 || type == DType::e5m2;
}

struct Format {
  std::string_view name;
  int bytes;
  // The rest is 0 for a boolean or an integer.
  int precision;     // significand bits, the hidden one included
  int min_exponent;  // of the smallest normal number
  double max;        // the largest finite number
};

const Format& format_of(DType type);

inline std::string_view name_of(DType type) {
  return format_of(type).name;
}

inline int bytes_of(DType type) {
  return format_of(type).bytes;
}

inline bool is_floating(DType type) {
  return format_of(type).precision > 0;
}

/// The spacing of the type's numbers at x, as if its exponent had no upper limit.
double ulp(DType type, double x);

/// Rounds once, to nearest with ties to even. Overflow gives an infinity.
double round_to(DType type, double x);

/// Rounds x and writes its little-endian bytes. For an integer type, x must be one of its values.
void store(DType type, double x, std::byte* to);

double load(DType type, const std::byte* from);

}  // namespace attncheck
