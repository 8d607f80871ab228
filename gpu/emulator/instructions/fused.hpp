// What an add or a sub becomes when a mul is fused into it.
#pragma once

#include "gpu/emulator/decode/decoding.hpp"

namespace ptxemu {

/// Each is a function of a, b and c with one rounding.
enum class Fused : u8 { product_plus, product_minus, minus_product };

template <class T, T (*Fma)(T, T, T), Fused Form>
T fused(T a, T b, T c) {
  return Fma(Form == Fused::minus_product ? -a : a, b, Form == Fused::product_minus ? -c : c);
}

/// Lets an op be fused. Its mode then holds its type and whether it flushes subnormals, in which
/// a mul and an add must agree.
inline void allow_fusion(Op& op, Fusable role, Type type, bool ftz) {
  op.fusable = role;
  op.mode = static_cast<u8>(2 * static_cast<u8>(type) + u8(ftz));
}

Lanewise fused_float(Fused form, Type type, bool ftz);
Lanewise fused_half(Fused form, Type type, bool ftz);

/// The handler that takes the place of a fusable add's or sub's.
inline Handler fused_handler(const Op& sum, Fused form) {
  const auto type = static_cast<Type>(sum.mode / 2);
  return (is_half(type) ? fused_half : fused_float)(form, type, sum.mode % 2 != 0).run;
}

}  // namespace ptxemu
