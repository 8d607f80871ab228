// cvt. Most forms go through float64, which holds every narrower value exactly.

#include <limits>

#include "gpu/emulator/float8.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/floating.hpp"

namespace ptxemu {
namespace {

template <class To>
struct Cast {
  template <class From>
  static To apply(From a) {
    return static_cast<To>(a);
  }  // NOLINT(bugprone-signed-char-misuse)
};

template <class To>
struct Clamp {
  template <class From>
  static To apply(From a) {
    using Limits = std::numeric_limits<To>;
    return To(std::clamp<__int128_t>(a, Limits::min(), Limits::max()));
  }
};

/// Converts a double that holds a whole number. `nan` is the result for NaN, which depends on the
/// types.
struct FloatToInteger {
  template <class To>
  static To apply(double a, u64 nan) {
    if (std::isnan(a)) return To(nan);
    return Clamp<To>::apply(static_cast<__int128_t>(std::clamp(a, -0x1p65, 0x1p65)));
  }
};

double to_integral(double a, u32 round) {
  return round_to_integer(a, Round(round));
}

template <class Half>
u32 to_half(double a, u32 round) {
  return narrow<Half>(a, Round(round));
}

template <class Half>
u32 to_half_pair(float high, float low) {
  return Half::narrow(high) << 16 | Half::narrow(low);
}

u32 join_halves(u32 high, u32 low) {
  return high << 16 | (low & 0xffff);
}

/// .rna: to nearest, ties away from zero.
u32 to_tf32(float a) {
  const u32 bits = std::bit_cast<u32>(a);
  return std::isnan(a) ? 0x7fffe000 : (bits + 0x1000) & ~u32{0x1fff};
}

float relu(float a) {
  return a < 0 ? 0 : a;
}

float limit(float a, float largest) {
  return std::clamp(a, -largest, largest);
}

template <class Family>
Lanewise for_any_integer(Type type) {
  if (type == Type::u8) return lanewise<&Family::template apply<u8>>;
  return type == Type::s8 ? lanewise<&Family::template apply<s8>> : for_integer<Family>(type);
}

template <template <class> class Family>
Lanewise between_integers(Type to, Type from) {
  switch (to) {
    case Type::u8: return for_any_integer<Family<u8>>(from);
    case Type::u16: return for_any_integer<Family<u16>>(from);
    case Type::u32: return for_any_integer<Family<u32>>(from);
    case Type::u64: return for_any_integer<Family<u64>>(from);
    case Type::s8: return for_any_integer<Family<s8>>(from);
    case Type::s16: return for_any_integer<Family<s16>>(from);
    case Type::s32: return for_any_integer<Family<s32>>(from);
    case Type::s64: return for_any_integer<Family<s64>>(from);
    default: Decoding::reject();
  }
}

class Conversion {
 public:
  explicit Conversion(Decoding& d)
      : d_(d),
        to_(d.take_type()),
        from_(d.take_type()),
        round_(d.take_rounding().value_or(Round::nearest)),
        integral_(d.take_any({"rni", "rzi", "rmi", "rpi"})),
        ftz_(d.take("ftz")),
        sat_(d.take("sat")) {
    d.expect_operands(is_pair(to_) ? 3 : 2);
    Decoding::require(!is_pair(from_) && from_ != Type::tf32);
  }

  void decode() {
    const Value result = d_.destination(0, to_);
    if (!is_float(from_) && !is_float(to_)) {
      d_.emit(sat_ ? between_integers<Clamp>(to_, from_) : between_integers<Cast>(to_, from_),
              result, {d_.source(1, from_)});
    } else if (to_ == Type::tf32) {
      Decoding::require(d_.take("rna") && from_ == Type::f32);
      d_.emit(lanewise<to_tf32>, result, {d_.source(1, from_)});
    } else if (is_half(to_)) {
      is_bfloat(to_) ? decode_to_half<BF16>(result) : decode_to_half<F16>(result);
    } else if (is_float(to_)) {
      decode_to_float(result);
    } else {
      Decoding::require(integral_.has_value());
      const bool wide = from_ == Type::f64 || bytes_of(to_) == 8;
      const u64 nan = wide ? u64{1} << (8 * bytes_of(to_) - 1) : 0;
      d_.emit(for_any_integer<FloatToInteger>(to_), result,
              {as_double(source(1)), d_.constant(nan, Type::u64)});
    }
  }

 private:
  /// An operand, with a 16-bit float already widened to float32.
  Value source(std::size_t index) {
    const Value value = d_.source(index, from_);
    if (is_half(from_)) {
      return d_.compute(is_bfloat(from_) ? lanewise<BF16::widen> : lanewise<F16::widen>, {value});
    }
    return ftz_ && from_ == Type::f32 ? d_.compute(lanewise<flush<float>>, {value}) : value;
  }

  /// What source() gave, rounded to an integer and saturated if that was asked for.
  Value as_double(Value value) {
    if (!is_float(from_)) {
      value = d_.compute(for_any_integer<Cast<double>>(from_), {value});
    } else if (from_ != Type::f64) {
      value = d_.compute(lanewise<Cast<double>::apply<float>>, {value});
    }
    if (integral_) {
      value = d_.compute(lanewise<to_integral>, {value, d_.constant(*integral_, Type::u32)});
    }
    if (sat_ && is_float(to_)) value = d_.compute(lanewise<Saturate::apply<double>>, {value});
    return value;
  }

  void decode_to_float(const Value& result) {
    const bool single = to_ == Type::f32;
    const bool plain = !sat_ && !integral_;
    if (!is_float(from_) && plain) {  // directly: float64 does not hold every 64-bit integer
      const Lanewise cast =
          single ? for_any_integer<Cast<float>>(from_) : for_any_integer<Cast<double>>(from_);
      set_rounding(d_.emit(cast, result, {source(1)}), round_);
    } else if (!single) {
      d_.copy(result, as_double(source(1)));
    } else if (from_ != Type::f64 && plain) {
      d_.copy(result, source(1));
    } else {
      set_rounding(d_.emit(lanewise<Cast<float>::apply<double>>, result, {as_double(source(1))}),
                   round_);
    }
    if (single && ftz_) d_.emit(lanewise<flush<float>>, result, {result});
  }

  template <class Half>
  void decode_to_half(const Value& result) {
    const bool rectify = d_.take("relu");
    const bool finite = d_.take("satfinite");
    Decoding::require(from_ == Type::f32 || !(rectify || finite || is_pair(to_)));
    Decoding::require(is_float(from_) || bytes_of(from_) < 8 || !is_bfloat(to_));

    const auto prepared = [&](std::size_t index) {
      Value value = source(index);
      if (rectify) value = d_.compute(lanewise<relu>, {value});
      if (finite) {
        const auto largest = std::bit_cast<u32>(Half::widen(Half::kInfinity - 1));
        value = d_.compute(lanewise<limit>, {value, d_.constant(largest, Type::f32)});
      }
      return value;
    };
    const auto slowly = [&](std::size_t index) {
      return d_.compute(lanewise<to_half<Half>>,
                        {as_double(prepared(index)), d_.constant(u32(round_), Type::u32)});
    };
    const bool fast = from_ == Type::f32 && round_ == Round::nearest && !sat_;
    if (is_pair(to_) && fast) {
      d_.emit(lanewise<to_half_pair<Half>>, result, {prepared(1), prepared(2)});
    } else if (is_pair(to_)) {
      d_.emit(lanewise<join_halves>, result, {slowly(1), slowly(2)});
    } else if (fast) {
      d_.emit(lanewise<Half::narrow>, result, {prepared(1)});
    } else {
      d_.copy(result, slowly(1));
    }
  }

  Decoding& d_;
  Type to_;
  Type from_;
  Round round_;
  std::optional<int> integral_;
  bool ftz_;
  bool sat_;
};

template <class Format>
u16 to_float8_pair(float high, float low) {
  return u16(narrow_saturating<Format>(high) << 8 | narrow_saturating<Format>(low));
}

template <class Format, int Bits, int Index>
float element_of(u32 pair) {
  return Format::widen(pair >> Bits * Index);
}

/// To a pair of FP8 values from two float32 or a pair of fp16, or from such a pair to one of fp16.
template <class Format>
void decode_float8(Decoding& d, std::string_view pair) {
  const bool narrows = d.take_next({"f16x2", pair}) == 1;
  const bool from_singles = narrows && d.take("f32");
  Decoding::require(from_singles || d.take(narrows ? "f16x2" : pair));
  Decoding::require(d.take("rn") && d.take("satfinite") == narrows);
  d.expect_operands(from_singles ? 3 : 2);

  Value high;
  Value low;
  if (from_singles) {
    high = d.source(1, Type::f32);
    low = d.source(2, Type::f32);
  } else if (narrows) {
    high = d.compute(lanewise<element_of<F16, 16, 1>>, {d.source(1, Type::b32)});
    low = d.compute(lanewise<element_of<F16, 16, 0>>, {d.source(1, Type::b32)});
  } else {
    high = d.compute(lanewise<element_of<Format, 8, 1>>, {d.source(1, Type::b16)});
    low = d.compute(lanewise<element_of<Format, 8, 0>>, {d.source(1, Type::b16)});
  }
  if (d.take("relu")) {
    high = d.compute(lanewise<relu>, {high});
    low = d.compute(lanewise<relu>, {low});
  }
  d.emit(narrows ? lanewise<to_float8_pair<Format>> : lanewise<to_half_pair<F16>>,
         d.destination(0, narrows ? Type::b16 : Type::b32), {high, low});
}

void decode_cvt(Decoding& d) {
  if (d.take("pack")) {
    decode_cvt_pack(d);
  } else if (d.has_any({"e4m3x2"})) {
    decode_float8<E4M3>(d, "e4m3x2");
  } else if (d.has_any({"e5m2x2"})) {
    decode_float8<E5M2>(d, "e5m2x2");
  } else {
    Conversion(d).decode();
  }
}

}  // namespace

DecoderTable conversion_instructions() {
  return {{"cvt", decode_cvt}};
}

}  // namespace ptxemu
