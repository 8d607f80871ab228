// Sums with a carry, from which wider integers are built. The flag is a register without a name.

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

template <bool Subtracts>
struct Sum {
  template <class T>
  static T apply(T a, T b, u32 carry) {
    return Subtracts ? a - b - carry : a + b + carry;
  }
};

/// After a subtraction, the flag is the borrow.
template <bool Subtracts>
struct CarryOut {
  template <class T>
  static u32 apply(T a, T b, u32 carry) {
    return u32(Subtracts ? a < __uint128_t{b} + carry
                         : (__uint128_t{a} + b + carry) >> 8 * sizeof a != 0);
  }
};

template <class Family>
Lanewise for_width(Type type) {
  Decoding::require(type == Type::u32 || type == Type::s32 || type == Type::u64 ||
                    type == Type::s64);
  return bytes_of(type) == 4 ? lanewise<&Family::template apply<u32>>
                             : lanewise<&Family::template apply<u64>>;
}

template <bool Subtracts>
void emit_sum(Decoding& d, Type type, const Value& a, const Value& b) {
  const Value flag{{d.builder().symbols.carry_flag()}, 1};
  const Value carry = d.opcode().ends_with('c') ? flag : d.constant(0, Type::u32);
  // The result may take the register of an operand that the new flag needs.
  const Value sum = d.compute(for_width<Sum<Subtracts>>(type), {a, b, carry});
  if (d.take("cc")) d.emit(for_width<CarryOut<Subtracts>>(type), flag, {a, b, carry});
  d.copy(d.destination(0, type), sum);
}

template <bool Subtracts>
void decode_sum(Decoding& d) {
  const Type type = d.take_type();
  d.expect_operands(3);
  emit_sum<Subtracts>(d, type, d.source(1, type), d.source(2, type));
}

void decode_product(Decoding& d) {
  const Type type = d.take_type();
  const Lanewise multiply = integer_product(d.take_one({"lo", "hi"}) == 1, type);
  d.expect_operands(4);
  emit_sum<false>(d, type, d.compute(multiply, {d.source(1, type), d.source(2, type)}),
                  d.source(3, type));
}

}  // namespace

DecoderTable carry_arithmetic() {
  return {{"add", decode_sum<false>}, {"addc", decode_sum<false>}, {"sub", decode_sum<true>},
          {"subc", decode_sum<true>}, {"mad", decode_product},     {"madc", decode_product}};
}

}  // namespace ptxemu
