// Integer arithmetic. Everything wraps, so it is done on unsigned types.

#include <algorithm>
#include <limits>

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

/// A type for arithmetic that wraps: unsigned, and not promoted to int.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class T>
using Twice = std::conditional_t<sizeof(T) == 2, std::conditional_t<std::is_signed_v<T>, s32, u32>,
                                 std::conditional_t<std::is_signed_v<T>, s64, u64>>;

struct Add {
  template <class T>
  static T apply(T a, T b) {
    return T(Wrapping<T>(a) + Wrapping<T>(b));
  }
};

struct Sub {
  template <class T>
  static T apply(T a, T b) {
    return T(Wrapping<T>(a) - Wrapping<T>(b));
  }
};

s32 saturate(s64 x) {
  return s32(std::clamp<s64>(x, INT32_MIN, INT32_MAX));
}
s32 add_sat(s32 a, s32 b) {
  return saturate(s64{a} + b);
}
s32 sub_sat(s32 a, s32 b) {
  return saturate(s64{a} - b);
}

struct MulLo {
  template <class T>
  static T apply(T a, T b) {
    return T(Wrapping<T>(a) * Wrapping<T>(b));
  }
};

struct MulWide {
  template <class T>
  static Twice<T> apply(T a, T b) {
    return MulLo::apply<Twice<T>>(a, b);
  }
};

struct MulHi {
  template <class T>
  static T apply(T a, T b) {
    if constexpr (sizeof(T) == 8) {
      using Huge = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
      return T(Huge(a) * Huge(b) >> 64);
    } else {
      return T(MulWide::apply(a, b) >> 8 * sizeof(T));
    }
  }
};

template <class Mul>
struct Mad {
  template <class T, class Product = decltype(Mul::apply(T{}, T{}))>
  static Product apply(T a, T b, Product c) {
    return Add::apply(Mul::apply(a, b), c);
  }
};

struct Neg {
  template <class T>
  static T apply(T a) {
    return Sub::apply(T{0}, a);
  }
};

struct Abs {
  template <class T>
  static T apply(T a) {
    return std::cmp_less(a, 0) ? Neg::apply(a) : a;
  }
};

// Division by zero is unspecified, but must not trap; nor must the lowest number over -1.
struct Div {
  template <class T>
  static T apply(T a, T b) {
    if (b == 0) return T(-1);
    return std::cmp_equal(b, -1) ? Neg::apply(a) : T(a / b);
  }
};

struct Rem {
  template <class T>
  static T apply(T a, T b) {
    if (b == 0) return T(-1);
    return std::cmp_equal(b, -1) ? T{0} : T(a % b);
  }
};

struct Min {
  template <class T>
  static T apply(T a, T b) {
    return std::min(a, b);
  }
};

struct Max {
  template <class T>
  static T apply(T a, T b) {
    return std::max(a, b);
  }
};

struct Sad {
  template <class T>
  static T apply(T a, T b, T c) {
    return Add::apply(c, Sub::apply(std::max(a, b), std::min(a, b)));
  }
};

s32 mad_hi_sat(s32 a, s32 b, s32 c) {
  return add_sat(MulHi::apply(a, b), c);
}

template <class Family, auto Saturating>
void decode_sum(Decoding& d) {
  d.emit(d.take("sat") && d.take("s32") ? lanewise<Saturating>
                                        : for_integer<Family>(d.take_type()));
}

template <class Lo, class Hi, class Wide>
void decode_product(Decoding& d) {
  constexpr std::array kParts{for_integer<Lo>, for_integer<Hi>, for_integer<Wide>};
  const int part = d.take_one({"lo", "hi", "wide"});
  d.emit(kParts.at(part)(d.take_type()));
}

void decode_mad(Decoding& d) {
  if (d.take("sat")) {
    Decoding::require(d.take("hi") && d.take("s32"));
    d.emit(lanewise<mad_hi_sat>);
  } else {
    decode_product<Mad<MulLo>, Mad<MulHi>, Mad<MulWide>>(d);
  }
}

}  // namespace

Lanewise integer_product(bool high_part, Type type) {
  return high_part ? for_integer<MulHi>(type) : for_integer<MulLo>(type);
}

DecoderTable integer_arithmetic() {
  return {
      {"add", decode_sum<Add, add_sat>},
      {"sub", decode_sum<Sub, sub_sat>},
      {"mul", decode_product<MulLo, MulHi, MulWide>},
      {"mad", decode_mad},
      {"sad", decode_integer<Sad>},
      {"div", decode_integer<Div>},
      {"rem", decode_integer<Rem>},
      {"neg", decode_integer<Neg>},
      {"abs", decode_integer<Abs>},
      {"min", decode_integer<Min>},
      {"max", decode_integer<Max>},
  };
}

}  // namespace ptxemu
