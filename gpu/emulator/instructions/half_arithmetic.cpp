// Arithmetic on f16, bf16 and their pairs. A single value is computed as a pair whose upper half
// nobody reads.

#include "gpu/emulator/instructions/approximate.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/floating.hpp"
#include "gpu/emulator/instructions/fused.hpp"

namespace ptxemu {
namespace {

/// a b + c, rounded to odd, so that the later rounding to 16 bits is the only one that counts.
double fma_to_odd(double a, double b, double c) {
  const double product = a * b;  // exact
  const double sum = product + c;
  const double from_c = sum - product;
  const double lost = (product - (sum - from_c)) + (c - from_c);
  if (!std::isfinite(sum) || lost == 0 || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, lost));
}

double add(double a, double b) {
  return a + b;
}
double sub(double a, double b) {
  return a - b;
}
double mul(double a, double b) {
  return a * b;
}
double neg(double a) {
  return -a;
}
double abs(double a) {
  return std::abs(a);
}
double ex2(double a) {
  return approximate::ex2(static_cast<float>(a));
}
/// Within 2^-10.987 in fp16, absolute, of which the rounding can take 2^-12.
double tanh(double a) {
  return approximate::tanh_within(static_cast<float>(a), 0x1p-12);
}
double relu(double a) {
  return a < 0 ? 0 : a;
}

template <class>
using Word = u32;

template <class Half, bool Ftz, auto Function>
struct OnPairs;

template <class Half, bool Ftz, class... Args, double (*Function)(Args...)>
struct OnPairs<Half, Ftz, Function> {
  static u32 flushed(u32 half) {
    return Ftz && (half & Half::kInfinity) == 0 ? half & 0x8000 : half;
  }

  static u32 one(Word<Args>... halves) {
    return flushed(narrow<Half>(Function(Half::widen(flushed(halves))...), Round::nearest));
  }

  static u32 apply(Word<Args>... pairs) { return one(pairs...) | one((pairs >> 16)...) << 16; }
};

template <auto Function>
Lanewise for_half(Type type, bool ftz) {
  using Brain = OnPairs<BF16, false, Function>;
  using FlushedBrain = OnPairs<BF16, true, Function>;
  using Plain = OnPairs<F16, false, Function>;
  using FlushedPlain = OnPairs<F16, true, Function>;
  Lanewise result = ftz ? lanewise<&FlushedPlain::apply> : lanewise<&Plain::apply>;
  if (is_bfloat(type)) result = ftz ? lanewise<&FlushedBrain::apply> : lanewise<&Brain::apply>;
  result.result = type;
  return result;
}

template <auto Function, Fusable Role = Fusable::no>
void decode(Decoding& d) {
  const bool has_rounding = d.take_any({"rn", "approx"}).has_value();
  const Type type = d.take_type();
  const bool ftz = d.take("ftz");
  Op& op = d.emit(for_half<Function>(type, ftz));
  if (!has_rounding) allow_fusion(op, Role, type, ftz);
  const auto then = [&](const Lanewise& f) {
    d.emit(f, d.destination(0, type), {d.source(0, type)});
  };
  if (d.take("sat")) then(for_half<Saturate::apply<double>>(type, false));
  if (d.take("relu")) then(for_half<relu>(type, false));
}

template <bool Largest>
void decode_extreme(Decoding& d) {
  (d.take("NaN") ? decode<&Extreme<Largest, true>::template apply<double>>
                 : decode<&Extreme<Largest, false>::template apply<double>>)(d);
}

}  // namespace

Lanewise fused_half(Fused form, Type type, bool ftz) {
  if (form == Fused::product_plus) return for_half<fma_to_odd>(type, ftz);
  return form == Fused::product_minus
             ? for_half<fused<double, fma_to_odd, Fused::product_minus>>(type, ftz)
             : for_half<fused<double, fma_to_odd, Fused::minus_product>>(type, ftz);
}

DecoderTable half_arithmetic() {
  return {
      {"add", decode<add, Fusable::add>},
      {"sub", decode<sub, Fusable::sub>},
      {"mul", decode<mul, Fusable::mul>},
      {"fma", decode<fma_to_odd>},
      {"neg", decode<neg>},
      {"abs", decode<abs>},
      {"min", decode_extreme<false>},
      {"max", decode_extreme<true>},
      {"ex2", decode<ex2>},
      {"tanh", decode<tanh>},
  };
}

}  // namespace ptxemu
