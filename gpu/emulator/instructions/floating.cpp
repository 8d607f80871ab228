// float32 and float64 arithmetic.

#include "gpu/emulator/instructions/floating.hpp"

#include <cfenv>

#include "gpu/emulator/instructions/approximate.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/fused.hpp"

namespace ptxemu {
namespace {

struct Add {
  template <class T>
  static T apply(T a, T b) {
    return a + b;
  }
};

struct Sub {
  template <class T>
  static T apply(T a, T b) {
    return a - b;
  }
};

struct Mul {
  template <class T>
  static T apply(T a, T b) {
    return a * b;
  }
};

struct Fma {
  template <class T>
  static T apply(T a, T b, T c) {
    return std::fma(a, b, c);
  }
};

template <Fused Form>
struct FusedSum {
  template <class T>
  static T apply(T a, T b, T c) {
    return fused<T, Fma::apply<T>, Form>(a, b, c);
  }
};

struct Div {
  template <class T>
  static T apply(T a, T b) {
    return a / b;
  }
};

struct Rcp {
  template <class T>
  static T apply(T a) {
    return 1 / a;
  }
};

struct Sqrt {
  template <class T>
  static T apply(T a) {
    return std::sqrt(a);
  }
};

struct Rsqrt {
  template <class T>
  static T apply(T a) {
    return 1 / std::sqrt(a);
  }
};

struct Neg {
  template <class T>
  static T apply(T a) {
    return -a;
  }
};

/// A float64 NaN keeps its sign.
struct Abs {
  template <class T>
  static T apply(T a) {
    return std::is_same_v<T, double> && std::isnan(a) ? a : std::abs(a);
  }
};

struct CopySign {
  template <class T>
  static T apply(T sign, T magnitude) {
    return std::copysign(magnitude, sign);
  }
};

/// rcp and rsqrt with .approx.ftz.f64 work on the upper word alone, and have one NaN.
template <class Exact>
double on_upper_word(double a) {
  const auto cut = [](double x) {
    if (std::abs(x) < 0x1p-1022) return std::copysign(0.0, x);
    return std::bit_cast<double>(std::bit_cast<u64>(x) >> 32 << 32);
  };
  const double result = cut(Exact::apply(cut(a)));
  return std::isnan(result) ? std::bit_cast<double>(u64{0x7fffffff} << 32) : result;
}

void run_rounded(Warp& warp, const Op& op, Mask active) {
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes.at(op.mode));
  op.inner(warp, op, active);
  std::fesetround(FE_TONEAREST);
}

template <class Family, Fusable Role = Fusable::no>
void decode_ieee(Decoding& d) {
  const std::optional<Round> round = d.take_rounding();
  const bool ftz = d.take("ftz");
  const bool sat = d.take("sat");
  const Type type = d.take_type();

  Op& op = d.emit(for_float<Family>(type, ftz));
  if (round) {
    set_rounding(op, *round);
  } else {
    allow_fusion(op, Role, type, ftz);
  }
  if (sat) d.emit(for_float<Saturate>(type, false), d.destination(0, type), {d.source(0, type)});
}

template <auto Function>
void decode_approximate(Decoding& d) {
  d.take_one({"approx"});
  d.take_one({"f32"});
  d.emit(flushing_if<Function>(d.take("ftz")));
}

/// An instruction with an approximate float32 form and an exact one.
template <auto Single, class Exact>
void decode_either(Decoding& d) {
  if (!d.take("approx")) {
    decode_ieee<Exact>(d);
  } else if (d.take("f32")) {
    d.emit(flushing_if<Single>(d.take("ftz")));
  } else if constexpr (std::is_same_v<Exact, Rcp> || std::is_same_v<Exact, Rsqrt>) {
    d.take_one({"f64"});
    d.emit(d.take("ftz") ? lanewise<on_upper_word<Exact>> : for_float<Exact>(Type::f64, false));
  } else {
    Decoding::reject();
  }
}

void decode_div(Decoding& d) {
  if (d.take("full")) {
    d.take_one({"f32"});
    d.emit(flushing_if<approximate::div_full>(d.take("ftz")));
  } else {
    decode_either<approximate::div, Div>(d);
  }
}

template <bool Largest>
void decode_extreme(Decoding& d) {
  (d.take("NaN") ? decode_ieee<Extreme<Largest, true>> : decode_ieee<Extreme<Largest, false>>)(d);
}

}  // namespace

void set_rounding(Op& op, Round round) {
  if (round == Round::nearest) return;
  op.inner = std::exchange(op.run, run_rounded);
  op.mode = static_cast<u8>(round);
}

Lanewise fused_float(Fused form, Type type, bool ftz) {
  if (form == Fused::product_plus) return for_float<Fma>(type, ftz);
  return form == Fused::product_minus ? for_float<FusedSum<Fused::product_minus>>(type, ftz)
                                      : for_float<FusedSum<Fused::minus_product>>(type, ftz);
}

DecoderTable float_arithmetic() {
  return {
      {"add", decode_ieee<Add, Fusable::add>},
      {"sub", decode_ieee<Sub, Fusable::sub>},
      {"mul", decode_ieee<Mul, Fusable::mul>},
      {"fma", decode_ieee<Fma>},
      {"mad", decode_ieee<Fma>},
      {"neg", decode_ieee<Neg>},
      {"abs", decode_ieee<Abs>},
      {"copysign", decode_ieee<CopySign>},
      {"min", decode_extreme<false>},
      {"max", decode_extreme<true>},
      {"div", decode_div},
      {"rcp", decode_either<approximate::rcp, Rcp>},
      {"sqrt", decode_either<approximate::sqrt, Sqrt>},
      {"rsqrt", decode_either<approximate::rsqrt, Rsqrt>},
      {"ex2", decode_approximate<approximate::ex2>},
      {"lg2", decode_approximate<approximate::lg2>},
      {"tanh", decode_approximate<approximate::tanh>},
      {"sin", decode_approximate<approximate::sin>},
      {"cos", decode_approximate<approximate::cos>},
  };
}

}  // namespace ptxemu
