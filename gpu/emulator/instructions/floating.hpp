// The modifiers that floating-point instructions share.
#pragma once

#include <cmath>

#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {

/// .ftz: a float32 subnormal becomes a zero of its sign. Other types pass through.
template <class T>
T flush(T x) {
  if constexpr (std::is_same_v<T, float>) {
    const u32 bits = std::bit_cast<u32>(x);
    return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
  }
  return x;
}

template <auto Function>
struct Flushing;

template <class Result, class... Args, Result (*Function)(Args...)>
struct Flushing<Function> {
  static Result apply(Args... args) { return flush(Function(flush(args)...)); }
};

template <auto Function>
Lanewise flushing_if(bool ftz) {
  return ftz ? lanewise<&Flushing<Function>::apply> : lanewise<Function>;
}

/// Chooses Family::apply<float> or Family::apply<double> by the instruction's type.
template <class Family>
Lanewise for_float(Type type, bool ftz) {
  if (type == Type::f32) return flushing_if<&Family::template apply<float>>(ftz);
  Decoding::require(type == Type::f64 && !ftz);
  return lanewise<&Family::template apply<double>>;
}

/// .sat: clamps to [0, 1], and NaN to 0.
struct Saturate {
  template <class T>
  static T apply(T x) {
    return x > 0 ? std::min(x, T{1}) : T{0};
  }
};

/// min and max put -0 below +0. If one operand is NaN they give the other, or with PassNaN the
/// canonical NaN.
template <bool Largest, bool PassNaN>
struct Extreme {
  template <class T>
  static T apply(T a, T b) {
    using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
    if (PassNaN && std::isunordered(a, b)) return std::bit_cast<T>(~Bits{0} >> 1);
    const auto x = std::bit_cast<Bits>(a);
    const auto y = std::bit_cast<Bits>(b);
    const T of_equals = std::bit_cast<T>(Largest ? x & y : x | y);
    const T of_unequal = (Largest ? a > b : a < b) || std::isnan(b) ? a : b;
    return a == b ? of_equals : of_unequal;
  }
};

/// Makes an op run in another rounding mode of the host.
void set_rounding(Op& op, Round round);

}  // namespace ptxemu
