#include "gpu/emulator/tensor_core.hpp"

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "gpu/emulator/half.hpp"

namespace ptxemu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::FixedTag<float, kMmaColumns> kFloats;
constexpr hn::FixedTag<s32, kMmaColumns> kInts;
using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;

// Stand-in exponents. Any sum with the first loses every maximum, and any with the second wins.
constexpr s32 kZeroExponent = -1000;
constexpr s32 kNonFiniteExponent = 4000;

// Within this, float32 holds every product that survives alignment, and the result is normal.
constexpr s32 kMaxVectorExponent = 96;

int min_exponent(Type type) {
  return type == Type::f16 ? F16::kMinExponent : BF16::kMinExponent;
}

float round_toward_zero(double x) {
  const auto nearest = static_cast<float>(x);
  if (std::abs(x) >= 0x1p128) return nearest;  // overflow was not measured; this gives infinity
  return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.0F) : nearest;
}

Ints exponents(Floats x, int lowest) {
  const Ints bits = hn::BitCast(kInts, hn::Abs(x));
  const Ints field = hn::ShiftRight<23>(bits);
  Ints e = hn::Max(field - hn::Set(kInts, 127), hn::Set(kInts, lowest));
  e = hn::IfThenElse(field == hn::Set(kInts, 255), hn::Set(kInts, kNonFiniteExponent), e);
  return hn::IfThenElse(bits == hn::Zero(kInts), hn::Set(kInts, kZeroExponent), e);
}

Floats power_of_two(Ints e) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(e + hn::Set(kInts, 127)));
}

/// Highway's ConvertTo saturates, which doubles its cost; these values are known to fit.
Ints truncate(Floats x) {
  return Ints{_mm256_cvttps_epi32(x.raw)};
}

Floats to_float_toward_zero(Ints x) {
  const Floats nearest = hn::ConvertTo(kFloats, x);
  const Ints overshot = hn::VecFromMask(kInts, hn::Abs(truncate(nearest)) > hn::Abs(x));
  return hn::BitCast(kFloats, hn::BitCast(kInts, nearest) + overshot);
}

struct Exponents {
  alignas(32) std::array<std::array<s32, kMmaMaxDepth>, kMmaRows> a;
  alignas(32) std::array<std::array<s32, kMmaColumns>, kMmaMaxDepth> b;
};

void find_exponents(const MmaTile& tile, Exponents& found) {
  const int lowest = min_exponent(tile.input);
  const auto convert = [&](const float* from, s32* to) {
    hn::Store(exponents(hn::Load(kFloats, from), lowest), kInts, to);
  };
  for (int i = 0; i < kMmaRows; ++i) {
    for (int k = 0; k < tile.depth; k += kMmaColumns) convert(&tile.a[i][k], &found.a[i][k]);
  }
  for (int k = 0; k < tile.depth; ++k) convert(tile.b[k].data(), found.b[k].data());
}

/// One block of a row's eight elements. Returns false, and changes nothing, outside its range.
template <int Block>
bool sum_row(int extra_bits, MmaTile& tile, const Exponents& exponent, int i, int first) {
  const Floats c = hn::Load(kFloats, tile.c[i].data());
  Ints e = exponents(c, BF16::kMinExponent);
  for (int k = first; k < first + Block; ++k) {
    e = hn::Max(e, hn::Set(kInts, exponent.a[i][k]) + hn::Load(kInts, exponent.b[k].data()));
  }
  e = hn::IfThenZeroElse(e < hn::Set(kInts, kZeroExponent / 2), e);  // every term is zero
  if (!hn::AllFalse(kInts, hn::Abs(e) > hn::Set(kInts, kMaxVectorExponent))) return false;

  const Ints last_place = e - hn::Set(kInts, 23 + extra_bits);
  const Floats scale = power_of_two(hn::Neg(last_place));
  const auto term = [&](int k) {
    return truncate(hn::Set(kFloats, tile.a[i][k]) * hn::Load(kFloats, tile.b[k].data()) * scale);
  };
  Ints even = truncate(c * scale);
  Ints odd = hn::Zero(kInts);
  for (int k = first; k < first + Block; k += 2) {
    even += term(k);
    odd += term(k + 1);
  }
  if constexpr (Block == 16) {  // 16 terms of up to 2^27 can overflow
    const Ints half_sum = hn::Abs(hn::ShiftRight<1>(even) + hn::ShiftRight<1>(odd));
    if (!hn::AllFalse(kInts, half_sum > hn::Set(kInts, 1 << 29))) return false;
  }
  hn::Store(to_float_toward_zero(even + odd) * power_of_two(last_place), kFloats, tile.c[i].data());
  return true;
}

void sum_row_slowly(const TensorCore& core, MmaTile& tile, int i, int first, int block) {
  for (int j = 0; j < kMmaColumns; ++j) {
    std::array<float, kMmaMaxDepth> column{};
    for (int k = 0; k < block; ++k) column[k] = tile.b[first + k][j];
    tile.c[i][j] = sum_block(core, tile.input, tile.accumulator,
                             std::span(tile.a[i]).subspan(first, block), column, tile.c[i][j]);
  }
}

template <int Block>
void sum_blocks(const TensorCore& core, MmaTile& tile) {
  Exponents exponent;
  find_exponents(tile, exponent);
  for (int first = 0; first < tile.depth; first += Block) {
    for (int i = 0; i < kMmaRows; ++i) {
      if (tile.accumulator != Type::f32 ||
          !sum_row<Block>(core.extra_bits, tile, exponent, i, first)) {
        sum_row_slowly(core, tile, i, first, Block);
      }
    }
  }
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
  int e = std::max(accumulator == Type::f16 ? core.f16_floor : core.f32_floor,
                   exponent(c, accumulator));
  double plain = c;
  for (std::size_t k = 0; k < a.size(); ++k) {
    e = std::max(e, exponent(a[k], input) + exponent(b[k], input));
    plain += double{a[k]} * b[k];
  }
  if (!std::isfinite(plain)) return static_cast<float>(plain);

  const double scale = std::ldexp(1.0, 23 + core.extra_bits - e);
  double sum = 0.0 + std::trunc(c * scale);  // the 0.0 makes a sum of zeros positive
  for (std::size_t k = 0; k < a.size(); ++k) sum += std::trunc(double{a[k]} * b[k] * scale);
  sum /= scale;
  return accumulator == Type::f16 ? F16::widen(narrow<F16>(sum, Round::nearest))
                                  : round_toward_zero(sum);
}

void multiply_accumulate(const TensorCore& core, MmaTile& tile) {
  switch (std::min(tile.depth, tile.input == Type::tf32 ? core.block / 2 : core.block)) {
    case 4: sum_blocks<4>(core, tile); break;
    case 8: sum_blocks<8>(core, tile); break;
    default: sum_blocks<16>(core, tile); break;
  }
}

}  // namespace ptxemu
