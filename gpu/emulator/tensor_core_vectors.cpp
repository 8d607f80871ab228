// multiply_accumulate(), in the layout of the registers. A vector holds some rows of C, with four
// lanes for each row, so an element of A is a broadcast within 128 bits and a row of B is a load of
// 128 bits that is repeated. Exponents are worked out for pairs of 16-bit values at once.

#include <algorithm>

#include "gpu/emulator/half.hpp"
#include "gpu/emulator/tensor_core.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/emulator/tensor_core_vectors.cpp"
#include <hwy/foreach_target.h>
// After it.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ptxemu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<s32> kInts;
constexpr hn::ScalableTag<u32> kWords;
constexpr hn::ScalableTag<s16> kPairs;
constexpr int kWidth = hn::MaxLanes(kInts);
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<s32>>;
using Pairs = hn::Vec<hn::ScalableTag<s16>>;

// Any sum with this stand-in exponent wins every maximum.
constexpr s16 kNonFiniteExponent = 4000;

// Within this, float32 holds every product that survives alignment, and the result is normal.
constexpr s32 kMaxVectorExponent = 96;

constexpr u32 kTf32Bits = 0xffffe000;

HWY_INLINE Ints load(const Plane& plane, int lane) {
  return hn::BitCast(kInts, hn::Load(kWords, &plane[lane]));
}

template <class Vector>
HWY_INLINE void store(Vector vector, Plane& plane, int lane) {
  hn::Store(hn::BitCast(kWords, vector), kWords, &plane[lane]);
}

/// Highway's ConvertTo saturates, which doubles its cost; these values are known to fit.
HWY_INLINE Ints truncate(Floats x) {
#if HWY_TARGET <= HWY_AVX3
  return Ints{_mm512_maskz_cvttps_epi32(0xffff, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvttps_epi32(x.raw)};
#else
  return hn::ConvertTo(kInts, x);
#endif
}

HWY_INLINE Floats to_float_toward_zero(Ints x) {
#if HWY_TARGET <= HWY_AVX3
  return Floats{
      _mm512_maskz_cvt_roundepi32_ps(0xffff, x.raw, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC)};
#else
  // Rounding to nearest goes down once the first of the bits that it drops has been cleared.
  const Ints magnitude = hn::Abs(x);
  const Ints cleared = hn::AndNot(hn::ShiftRight<24>(magnitude), magnitude);
  return hn::CopySignToAbs(hn::ConvertTo(kFloats, cleared), hn::BitCast(kFloats, x));
#endif
}

/// Keeps a trace of the lost bits, so that a later rounding to float16 is the only one that counts.
HWY_INLINE Floats to_float_odd(Ints x) {
  const Floats cut = to_float_toward_zero(x);
  const Ints trace = hn::IfThenZeroElse(truncate(cut) == x, hn::Set(kInts, 1));
  return hn::BitCast(kFloats, hn::BitCast(kInts, cut) | trace);
}

HWY_INLINE Floats power_of_two(Ints e) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(e + hn::Set(kInts, 127)));
}

/// A word of tf32 counts as a pair whose first value is zero.
template <Type Input>
float value_in(u32 word, int index) {
  if (Input == Type::tf32) return index == 0 ? 0 : std::bit_cast<float>(word & kTf32Bits);
  return Input == Type::f16 ? F16::widen(word >> 16 * index) : BF16::widen(word >> 16 * index);
}

/// Some words of A or B.
struct Factors {
  Floats first;
  Floats second;
  Pairs exponents;  // with their bias
};

template <Type Input>
HWY_INLINE Factors unpack(const Plane& plane, int lane) {
  constexpr int kFractionBits = Input == Type::f16 ? F16::kFractionBits : BF16::kFractionBits;
  const Ints words = load(plane, lane);
  Pairs magnitudes = hn::BitCast(kPairs, words & hn::Set(kInts, 0x7fff7fff));
  Factors factors;
  if constexpr (Input == Type::f16) {
    const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> half;
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(&plane[lane]);
    const Floats low = hn::PromoteTo(kFloats, hn::Load(half, halves));
    const Floats high = hn::PromoteTo(kFloats, hn::Load(half, halves + kWidth));
    factors.first = hn::ConcatEven(kFloats, high, low);
    factors.second = hn::ConcatOdd(kFloats, high, low);
  } else if constexpr (Input == Type::bf16) {
    factors.first = hn::BitCast(kFloats, hn::ShiftLeft<16>(words));
    factors.second = hn::BitCast(kFloats, words & hn::Set(kInts, ~0xffff));
  } else {
    factors.first = hn::Zero(kFloats);
    factors.second = hn::BitCast(kFloats, words & hn::Set(kInts, s32(kTf32Bits)));
    // The last three bits of the fraction are moved up, so that a subnormal is not taken for zero.
    const Ints last_bits = hn::ShiftLeft<3>(words & hn::Set(kInts, 0xe000));
    magnitudes = hn::BitCast(kPairs, (words & hn::Set(kInts, 0x7fff0000)) | last_bits);
  }
  const Pairs field = hn::ShiftRight<kFractionBits>(magnitudes);
  const Pairs finite =
      hn::IfThenElse(magnitudes == hn::Zero(kPairs), hn::Set(kPairs, kZeroExponent),
                     hn::Max(field, hn::Set(kPairs, 1)));
  factors.exponents = hn::IfThenElse(field == hn::Set(kPairs, 0x7fff >> kFractionBits),
                                     hn::Set(kPairs, kNonFiniteExponent), finite);
  return factors;
}

/// One step of B. Word 8w + 4p + t of each plane belongs to word w of column 2t + p.
struct Columns {
  Plane first;
  Plane second;
  Plane exponents;
};

template <Type Input>
HWY_INLINE void arrange(const Plane& b, Columns& columns) {
  constexpr hn::CappedTag<u32, 8> kPart;
  Plane moved;
  for (std::size_t at = 0; at < 8; at += hn::Lanes(kPart)) {
    const auto column = [&](int t) HWY_ATTR { return hn::Load(kPart, &b[8 * t + at]); };
    const auto even_low = hn::InterleaveLower(kPart, column(0), column(2));
    const auto odd_low = hn::InterleaveLower(kPart, column(1), column(3));
    const auto even_high = hn::InterleaveUpper(kPart, column(0), column(2));
    const auto odd_high = hn::InterleaveUpper(kPart, column(1), column(3));
    hn::Store(hn::InterleaveLower(kPart, even_low, odd_low), kPart, &moved[at]);
    hn::Store(hn::InterleaveUpper(kPart, even_low, odd_low), kPart, &moved[8 + at]);
    hn::Store(hn::InterleaveLower(kPart, even_high, odd_high), kPart, &moved[16 + at]);
    hn::Store(hn::InterleaveUpper(kPart, even_high, odd_high), kPart, &moved[24 + at]);
  }
  for (int lane = 0; lane < kLanes; lane += kWidth) {
    const Factors factors = unpack<Input>(moved, lane);
    store(factors.first, columns.first, lane);
    store(factors.second, columns.second, lane);
    store(factors.exponents, columns.exponents, lane);
  }
}

/// Word W of each row of A, in all four of the row's lanes.
template <int W, class Tag, class Vector>
HWY_INLINE hn::Vec<Tag> of_rows(Tag tag, Vector a) {
  return hn::BitCast(tag, hn::Broadcast<W>(hn::BitCast(kWords, a)));
}

/// Word W of the even or the odd columns of B, for every row.
template <int W, class Tag>
HWY_INLINE hn::Vec<Tag> of_columns(Tag tag, const Plane& b, int parity) {
  return hn::BitCast(tag, hn::LoadDup128(kWords, &b[8 * W + 4 * parity]));
}

template <int W>
HWY_INLINE Pairs exponents_of_products(const Factors& a, const Columns& b, int parity) {
  return of_rows<W>(kPairs, a.exponents) + of_columns<W>(kPairs, b.exponents, parity);
}

/// The largest exponents of a step's products, among the first and the second values of the pairs.
HWY_INLINE Pairs largest_exponents(const Factors& a, const Columns& b, int parity) {
  return hn::Max(
      hn::Max(exponents_of_products<0>(a, b, parity), exponents_of_products<1>(a, b, parity)),
      hn::Max(exponents_of_products<2>(a, b, parity), exponents_of_products<3>(a, b, parity)));
}

template <int... W>
HWY_INLINE Ints sum_of_cut_products(Floats a, const Plane& b, int parity, Floats scale) {
  return (truncate(of_rows<W>(kFloats, a) * of_columns<W>(kFloats, b, parity) * scale) + ...);
}

using Tile = std::array<Plane, 4>;  // as MmaOperands has C

/// The sums of one block of products, for a whole tile. Each stage is a loop of its own, since one
/// chain of dependent instructions through all three is too long for a processor to overlap.
template <Type Input, Type Accumulator, int Steps>
class BlockSum {
 public:
  HWY_INLINE BlockSum(const TensorCore& core, const MmaOperands& operands, int first_step, Tile& c)
      : core_(core), operands_(operands), first_step_(first_step), c_(c) {
    for (int step = 0; step < Steps; ++step) {
      arrange<Input>(*operands.b[first_step + step], b_[step]);
    }
  }

  HWY_INLINE void run() {
    Ints furthest = hn::Zero(kInts);
    for_each_vector([&](const Rows& a, Place at) HWY_ATTR {
      const Ints e = alignment(a, at.parity, load(at.in(c_), at.lane));
      furthest = hn::Max(furthest, hn::Abs(e));
      store(e, at.in(exponents_), at.lane);
    });
    for_each_vector([&](const Rows& a, Place at) HWY_ATTR { add_terms(a, at, furthest); });
    const bool all_fit = hn::AllFalse(kInts, furthest > hn::Set(kInts, kMaxVectorExponent));
    for_each_vector([&](const Rows& /*a*/, Place at) HWY_ATTR {
      if (all_fit) [[likely]] {
        store(rounded(at), at.in(c_), at.lane);
      } else {
        finish_with_care(at);
      }
    });
    if constexpr (Accumulator == Type::f16) {
      for (Plane& plane : c_) {
        for (u32& sum : plane) {
          sum = std::bit_cast<u32>(F16::widen(F16::narrow(std::bit_cast<float>(sum))));
        }
      }
    }
  }

 private:
  using Rows = std::array<Factors, Steps>;

  /// One vector of a tile.
  struct Place {
    int half;
    int parity;
    int lane;

    [[nodiscard]] Plane& in(Tile& tile) const { return tile[2 * half + parity]; }
  };

  /// What a stage does not use of the rows is not computed.
  template <class Visit>
  HWY_INLINE void for_each_vector(const Visit& visit) {
    for (int half = 0; half < 2; ++half) {
      for (int lane = 0; lane < kLanes; lane += kWidth) {
        Rows a;
        for (int step = 0; step < Steps; ++step) {
          a[step] = unpack<Input>(*operands_.a[first_step_ + step][half], lane);
        }
        visit(a, {half, 0, lane});
        visit(a, {half, 1, lane});
      }
    }
  }

  /// The exponent to which the terms are aligned, or 0 if they are all zero.
  [[nodiscard]] HWY_INLINE Ints alignment(const Rows& a, int parity, Ints c) const {
    Pairs pairs = largest_exponents(a[0], b_[0], parity);
    if constexpr (Steps == 2) {
      pairs = hn::Max(pairs, largest_exponents(a[1], b_[1], parity));
    }
    const Pairs first_above = hn::BitCast(kPairs, hn::ShiftLeft<16>(hn::BitCast(kInts, pairs)));
    const Ints of_products = hn::ShiftRight<16>(hn::BitCast(kInts, hn::Max(pairs, first_above))) -
                             hn::Set(kInts, Input == Type::f16 ? 2 * 15 : 2 * 127);
    const Ints magnitude = c & hn::Set(kInts, 0x7fffffff);
    const auto c_is_zero = magnitude == hn::Zero(kInts);
    const Ints e = hn::Max(of_products, hn::ShiftRight<23>(magnitude) - hn::Set(kInts, 127));
    if constexpr (Accumulator == Type::f16) {
      return hn::Max(e, hn::IfThenElse(c_is_zero, hn::Set(kInts, core_.f16_floor),
                                       hn::Set(kInts, F16::kMinExponent)));
    }
    const auto products_are_zero = of_products < hn::Set(kInts, kZeroExponent / 2);
    return hn::IfThenZeroElse(hn::And(c_is_zero, products_are_zero), e);
  }

  /// In units of the last place that is kept.
  HWY_INLINE void add_terms(const Rows& a, Place at, Ints& furthest) {
    const Ints e = load(at.in(exponents_), at.lane);
    const Floats scale = power_of_two(hn::Set(kInts, 23 + core_.extra_bits) - e);
    Ints firsts = truncate(hn::BitCast(kFloats, load(at.in(c_), at.lane)) * scale);
    Ints seconds = hn::Zero(kInts);
    for (int step = 0; step < Steps; ++step) {
      const Columns& b = b_[step];
      if constexpr (Input != Type::tf32) {
        firsts += sum_of_cut_products<0, 1, 2, 3>(a[step].first, b.first, at.parity, scale);
      }
      seconds += sum_of_cut_products<0, 1, 2, 3>(a[step].second, b.second, at.parity, scale);
    }
    store(firsts + seconds, at.in(sums_), at.lane);
    if constexpr (Steps == 2) {  // 16 terms of up to 2^27 can overflow
      const Ints half_sum = hn::Abs(hn::ShiftRight<1>(firsts) + hn::ShiftRight<1>(seconds));
      const Ints marked =
          hn::IfThenElse(half_sum > hn::Set(kInts, 1 << 29), hn::Set(kInts, kNonFiniteExponent), e);
      store(marked, at.in(exponents_), at.lane);
      furthest = hn::Max(furthest, marked);
    }
  }

  [[nodiscard]] HWY_INLINE Ints rounded(Place at) {
    const Ints sum = load(at.in(sums_), at.lane);
    const Ints last_place =
        load(at.in(exponents_), at.lane) - hn::Set(kInts, 23 + core_.extra_bits);
    const Floats units = Accumulator == Type::f16 ? to_float_odd(sum) : to_float_toward_zero(sum);
    return hn::BitCast(kInts, units * power_of_two(last_place));
  }

  /// Lanes that are beyond the range of the vectors are summed one by one.
  HWY_NOINLINE void finish_with_care(Place at) {
    Plane results;
    store(rounded(at), results, at.lane);
    for (int lane = at.lane; lane < at.lane + kWidth; ++lane) {
      u32& sum = at.in(c_)[lane];
      const bool fits = std::abs(s32(at.in(exponents_)[lane])) <= kMaxVectorExponent;
      sum = fits ? results[lane]
                 : std::bit_cast<u32>(
                       plain_sum({at.half, at.parity, lane}, std::bit_cast<float>(sum)));
    }
  }

  [[nodiscard]] float plain_sum(Place at, float c) const {
    std::array<float, 8 * Steps> row;
    std::array<float, 8 * Steps> column;
    for (int k = 0; k < 8 * Steps; ++k) {
      const int step = first_step_ + k / 8;
      const int word = k % 8 / 2;
      row[k] = value_in<Input>((*operands_.a[step][at.half])[at.lane / 4 * 4 + word], k % 2);
      column[k] =
          value_in<Input>((*operands_.b[step])[8 * (at.lane % 4) + 4 * at.parity + word], k % 2);
    }
    return sum_block(core_, Input, Accumulator, row, column, c);
  }

  const TensorCore core_;
  const MmaOperands& operands_;
  const int first_step_;
  Tile& c_;
  std::array<Columns, Steps> b_;
  Tile exponents_;
  Tile sums_;
};

template <Type Input, Type Accumulator, int Steps>
[[gnu::flatten]] void sum_blocks(const TensorCore& core, const MmaOperands& operands) {
  const auto copy = [](const Plane& from, Plane& to) HWY_ATTR {
    for (int lane = 0; lane < kLanes; lane += kWidth) store(load(from, lane), to, lane);
  };
  Tile sums;
  for (std::size_t n = 0; n < sums.size(); ++n) copy(*operands.c[n], sums[n]);
  for (int step = 0; step < operands.steps; step += Steps) {
    BlockSum<Input, Accumulator, Steps>(core, operands, step, sums).run();
  }
  for (std::size_t n = 0; n < sums.size(); ++n) copy(sums[n], *operands.d[n]);
}

template <Type Input, Type Accumulator = Type::f32>
void multiply_as(const TensorCore& core, const MmaOperands& operands) {
  if (std::min(core.block / 8, operands.steps) == 1) {
    sum_blocks<Input, Accumulator, 1>(core, operands);
  } else {
    sum_blocks<Input, Accumulator, 2>(core, operands);
  }
}

void multiply_accumulate(const TensorCore& core, const MmaOperands& operands) {
  if (operands.accumulator == Type::f16) {
    multiply_as<Type::f16, Type::f16>(core, operands);
  } else if (operands.input == Type::f16) {
    multiply_as<Type::f16>(core, operands);
  } else if (operands.input == Type::bf16) {
    multiply_as<Type::bf16>(core, operands);
  } else {
    multiply_as<Type::tf32>(core, operands);
  }
}

}  // namespace
}  // namespace ptxemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ptxemu {

HWY_EXPORT(multiply_accumulate);

void multiply_accumulate(const TensorCore& core, const MmaOperands& operands) {
  HWY_DYNAMIC_DISPATCH(multiply_accumulate)(core, operands);
}

}  // namespace ptxemu
#endif
