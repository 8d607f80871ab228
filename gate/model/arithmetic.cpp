#include "gate/model/arithmetic.hpp"

#include <immintrin.h>

#include <bit>
#include <cmath>

namespace attncheck::model {
namespace {

// The products that one mma adds, and that an A100 adds between roundings to fp16.
constexpr Index kMmaDepth = 16;
constexpr Index kHalfDepth = 8;
constexpr Index kFp8Depth = 32;

float truncated_sum(float a, float b) {
  constexpr std::uint64_t kFloatBits = ~std::uint64_t{0} << 29;
  return static_cast<float>(
      std::bit_cast<double>(std::bit_cast<std::uint64_t>(double{a} + double{b}) & kFloatBits));
}

/// The FP8 tensor cores of Ada and Hopper keep 13 bits after the point.
float fp8_sum(float a, float b) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(a + b) & (~std::uint32_t{0} << 10));
}

float to_tf32(float x) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & (~std::uint32_t{0} << 13));
}

float to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint32_t nearest = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
  return std::isnan(x) ? x : std::bit_cast<float>(nearest);
}

// GCC does not vectorise the conversion by itself.
void to_fp16(std::span<float> row) {
  std::size_t n = 0;
  for (; n + 8 <= row.size(); n += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(&row[n]), _MM_FROUND_TO_NEAREST_INT);
    _mm256_storeu_ps(&row[n], _mm256_cvtph_ps(halves));
  }
  for (float& x : row.subspan(n)) x = narrow(DType::fp16, x);
}

float truncate(DType type, float x) {
  if (!std::isfinite(x)) return x;
  const double step = ulp(type, x);
  return narrow(type, static_cast<float>(std::trunc(x / step) * step));
}

/// Compiled once: each use of Eigen's product costs seconds.
void add_product(Eigen::Ref<Tile> sum, const Eigen::Ref<const Tile>& a,
                 const Eigen::Ref<const Tile>& b) {
  sum.matrix().noalias() += a.matrix() * b.matrix();
}

/// One of Hopper's FP8 sums. Each term is cut to 13 bits below the leading bit of the largest, so
/// one that is 2^14 times smaller than the sum so far adds nothing.
void add_cut_terms(std::span<float> sum, std::span<const float> a,
                   const Eigen::Ref<const Tile>& b) {
  const auto width = std::ssize(sum);
  Eigen::Map<Column> total(sum.data(), width);
  const auto row = [&](Index k) { return Eigen::Map<const Column>(b.row(k).data(), width); };
  Column unit = total.abs().max(0x1p-100F);
  for (Index k = 0; k < b.rows(); ++k) unit = unit.max((a[k] * row(k)).abs());
  for (float& x : unit) {
    x = std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & 0x7f800000) * 0x1p-13F;
  }

  const Column inverse = unit.inverse();
  for (Index d = 0; d < width; ++d) sum[d] = std::trunc(sum[d] * inverse[d]);
  for (Index k = 0; k < b.rows(); ++k) {
    const float* of_b = b.row(k).data();
    for (Index d = 0; d < width; ++d) sum[d] += std::trunc(a[k] * of_b[d] * inverse[d]);
  }
  for (Index d = 0; d < width; ++d) sum[d] = fp8_sum(sum[d] * unit[d], 0);
}

void accumulate(const Method& method, Eigen::Ref<Tile>& sum, const Eigen::Ref<const Tile>& a,
                const Eigen::Ref<const Tile>& b) {
  if (method.cuts_terms) {
    for (Index first = 0; first < a.cols(); first += kFp8Depth) {
      const Index n = std::min(kFp8Depth, a.cols() - first);
      for (Index r = 0; r < sum.rows(); ++r) {
        add_cut_terms(row_of(sum, r), {a.row(r).data() + first, std::size_t(n)},
                      b.middleRows(first, n));
      }
    }
    return;
  }
  if (!method.half_accumulators && !method.truncating_sums) {
    add_product(sum, a, b);
    return;
  }
  const Index depth = method.half_accumulators ? kHalfDepth : kMmaDepth;
  Tile part(sum.rows(), sum.cols());
  for (Index first = 0; first < a.cols(); first += depth) {
    const Index n = std::min(depth, a.cols() - first);
    part.setZero();
    add_product(part, a.middleCols(first, n), b.middleRows(first, n));
    if (method.half_accumulators) {
      sum += part;
      narrow(DType::fp16, sum);
    } else if (method.fp8_sums) {
      sum = sum.binaryExpr(part, [](float x, float y) { return fp8_sum(x, y); });
    } else {
      sum = sum.binaryExpr(part, [](float x, float y) { return truncated_sum(x, y); });
    }
  }
}

}  // namespace

float narrow(DType type, float x) {
  if (is_fp8(type)) {  // a GPU's conversion saturates
    const double max = format_of(type).max;
    return static_cast<float>(round_to(type, std::clamp<double>(x, -max, max)));
  }
  if (type == DType::fp16) return _cvtsh_ss(_cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT));
  return type == DType::bf16 ? to_bf16(x) : x;
}

float read_as_other_type(DType type, float x) {
  if (type == DType::bf16) {
    const std::uint16_t bits = _cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT);
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  }
  const auto bits = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(to_bf16(x)) >> 16);
  return type == DType::fp16 ? _cvtsh_ss(bits) : x;
}

void narrow(DType type, Eigen::Ref<Tile> tile, Direction direction) {
  for (Index r = 0; r < tile.rows(); ++r) {
    const std::span<float> row = row_of(tile, r);
    if (direction == Direction::toward_zero) {
      for (float& x : row) x = truncate(type, x);
    } else if (type == DType::bf16) {
      for (float& x : row) x = to_bf16(x);
    } else if (type == DType::fp16) {
      to_fp16(row);
    } else if (is_fp8(type)) {
      for (float& x : row) x = narrow(type, x);
    }
  }
}

void multiply_add(const Method& method, Eigen::Ref<Tile> sum, const Eigen::Ref<const Tile>& a,
                  const Eigen::Ref<const Tile>& b) {
  if (method.tf32) {
    accumulate(method, sum, a.unaryExpr(&to_tf32), b.unaryExpr(&to_tf32));
  } else {
    accumulate(method, sum, a, b);
  }
}

Tile product(const Method& method, const Eigen::Ref<const Tile>& a,
             const Eigen::Ref<const Tile>& b) {
  Tile sum = Tile::Zero(a.rows(), b.cols());
  multiply_add(method, sum, a, b);
  return sum;
}

float cubic_exp2(float x) {
  if (!std::isfinite(x)) return std::exp2(x);
  const float whole = std::floor(x);
  const float f = x - whole;
  return std::exp2(whole) * (1 + f * (0.695146F + f * (0.227564F + f * 0.077119F)));
}

float rough_tanh(float x) {
  int exponent = 0;
  const float fraction = std::frexp(std::tanh(x), &exponent);
  return std::ldexp(std::nearbyint(fraction * 0x1p11F), exponent - 11);
}

}  // namespace attncheck::model
