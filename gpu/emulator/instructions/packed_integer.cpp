// Integer instructions on parts of a word: 24-bit products, dot products, packing, and what
// CUDA's SIMD intrinsics become.

#include <algorithm>

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

/// Element `index` of a word whose elements have so many bits.
s64 element(u32 word, u32 bits, u32 index, bool has_sign) {
  const u32 on_top = word << (32 - bits * (index + 1));
  return has_sign ? s64{s32(on_top) >> (32 - bits)} : s64{on_top >> (32 - bits)};
}

s64 saturated(s64 x, u32 bits, bool has_sign) {
  const s64 lowest = has_sign ? -(s64{1} << (bits - 1)) : 0;
  return std::clamp(x, lowest, lowest + (s64{1} << bits) - 1);
}

u32 low_bits_of(s64 x, u32 bits) {
  return u32(x & ((s64{1} << bits) - 1));
}

enum class Operation : u32 { add, absdiff, min, max };  // NOLINT(performance-enum-size)

// Each function here takes its modifiers as a last operand, so that one loop serves all its forms.
struct Form {
  u32 bits : 8 = 8;  // of an element
  Operation operation : 3 = Operation::add;
  u32 signed_d : 1 = 0;
  u32 signed_a : 1 = 0;
  u32 signed_b : 1 = 0;
  u32 high : 1 = 0;
  u32 saturates : 1 = 0;
  u32 accumulates : 1 = 0;
  u32 rectifies : 1 = 0;
  u32 unused : 14 = 0;
};

/// The high part is the upper 32 of the product's 48 bits.
u32 mad24(u32 a, u32 b, u32 c, u32 modifiers) {
  const auto form = std::bit_cast<Form>(modifiers);
  const s64 product = element(a, 24, 0, form.signed_d) * element(b, 24, 0, form.signed_d);
  const s64 sum = (form.high ? product >> 16 : product) + s32(c);
  return u32(form.saturates ? saturated(sum, 32, true) : sum);
}

/// dp4a and dp2a. The elements of b are always bytes.
u32 dot(u32 a, u32 b, u32 c, u32 modifiers) {
  const auto form = std::bit_cast<Form>(modifiers);
  for (u32 i = 0; i < 32 / form.bits; ++i) {
    c += u32(element(a, form.bits, i, form.signed_a) *
             element(b, 8, i + 2 * form.high, form.signed_b));
  }
  return c;
}

u32 pack(u32 a, u32 b, u32 c, u32 modifiers) {
  const auto form = std::bit_cast<Form>(modifiers);
  const auto narrow = [&](u32 x) {
    return low_bits_of(saturated(s32(x), form.bits, form.signed_d), form.bits);
  };
  return u32((u64{c} << form.bits | narrow(a)) << form.bits | narrow(b));
}

u32 elementwise(u32 a, u32 b, u32 c, u32 modifiers) {
  const auto form = std::bit_cast<Form>(modifiers);
  u32 result = form.accumulates ? c : 0;
  for (u32 i = 0; i < 32 / form.bits; ++i) {
    const s64 x = element(a, form.bits, i, form.signed_a);
    const s64 y = element(b, form.bits, i, form.signed_b);
    s64 value =
        std::array{x + y, std::abs(x - y), std::min(x, y), std::max(x, y)}.at(u32(form.operation));
    if (form.saturates) value = saturated(value, form.bits, form.signed_d);
    if (form.rectifies) value = std::max<s64>(value, 0);
    result += form.accumulates ? u32(value) : low_bits_of(value, form.bits) << form.bits * i;
  }
  return result;
}

/// vshl and vshr in the one form that CUB's inline PTX has.
template <bool Left>
u32 shift_and_add(u32 a, u32 count, u32 c) {
  if (count >= 32) return c;
  return c + (Left ? a << count : a >> count);
}

bool take_sign(Decoding& d) {
  return d.take_next({"u32", "s32"}) == 1;
}

/// An instruction without a c gets zero for it.
void emit(Decoding& d, const Lanewise& function, const Form& form, bool has_c = true) {
  d.expect_operands(has_c ? 4 : 3);
  d.emit(function, d.destination(0, Type::u32),
         {d.source(1, Type::u32), d.source(2, Type::u32),
          has_c ? d.source(3, Type::u32) : d.constant(0, Type::u32),
          d.constant(std::bit_cast<u32>(form), Type::u32)});
}

void decode_product24(Decoding& d) {
  const Form form{
      .signed_d = take_sign(d), .high = d.take_one({"lo", "hi"}) == 1, .saturates = d.take("sat")};
  emit(d, lanewise<mad24>, form, d.opcode() == "mad24");
}

void decode_dot(Decoding& d) {
  const bool of_two = d.opcode() == "dp2a";
  emit(d, lanewise<dot>,
       Form{.bits = of_two ? 16U : 8U,
            .signed_a = take_sign(d),
            .signed_b = take_sign(d),
            .high = of_two && d.take_one({"lo", "hi"}) == 1});
}

/// Selectors of bytes, as in %r1.b0, are not modelled. nvcc emits none.
void decode_absdiff(Decoding& d) {
  emit(d, lanewise<elementwise>,
       Form{.bits = d.opcode().ends_with('4') ? 8U : 16U,
            .operation = Operation::absdiff,
            .signed_d = take_sign(d),
            .signed_a = take_sign(d),
            .signed_b = take_sign(d),
            .saturates = d.take("sat"),
            .accumulates = d.take("add")});
}

template <bool Left>
void decode_shift(Decoding& d) {
  for (int operand = 0; operand < 3; ++operand) Decoding::require(!take_sign(d));
  Decoding::require(d.take("clamp") && d.take("add"));
  d.emit(lanewise<shift_and_add<Left>>);
}

}  // namespace

void decode_simd_arithmetic(Decoding& d) {
  const int type = d.take_one({"u16x2", "s16x2", "s32"});
  Form form{.bits = type == 2 ? 32U : 16U, .signed_a = type > 0, .signed_b = type > 0};
  if (d.opcode() != "add") {
    Decoding::require(d.opcode() == "min" || d.opcode() == "max");
    form.operation = d.opcode() == "min" ? Operation::min : Operation::max;
    form.rectifies = d.take("relu");
  }
  emit(d, lanewise<elementwise>, form, false);
}

void decode_cvt_pack(Decoding& d) {
  Decoding::require(d.take("sat") && d.take("s32"));
  const int type = d.take_one({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  const Form form{.bits = 2U << type / 2, .signed_d = type % 2 == 1};
  Decoding::require(d.take("b32") == (form.bits < 16));
  emit(d, lanewise<pack>, form, form.bits < 16);
}

DecoderTable packed_integer_instructions() {
  return {{"mul24", decode_product24},   {"mad24", decode_product24},
          {"dp4a", decode_dot},          {"dp2a", decode_dot},
          {"vabsdiff2", decode_absdiff}, {"vabsdiff4", decode_absdiff},
          {"vshl", decode_shift<true>},  {"vshr", decode_shift<false>}};
}

}  // namespace ptxemu
