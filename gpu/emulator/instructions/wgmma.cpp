// wgmma, with its fence, its commit and its wait. async/warpgroup.hpp says what they do.

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/matrix.hpp"

namespace ptxemu {
namespace {

void nothing(Warp& /*warp*/, const Op& /*op*/, Mask /*active*/) {}

void start(Warp& warp, const Op& op, Mask /*active*/) {
  warpgroup_of(warp).start(warp, op);
}

void fence(Warp& warp, const Op& /*op*/, Mask /*active*/) {
  warpgroup_of(warp).fence(warp);
}

void commit(Warp& warp, const Op& /*op*/, Mask /*active*/) {
  warpgroup_of(warp).commit(warp);
}

void wait(Warp& warp, const Op& op, Mask /*active*/) {
  if (!warpgroup_of(warp).try_wait(warp, op, u32(op.immediate))) {
    warp.wait.what = Wait::For::warpgroup;
  }
}

Element take_element(Decoding& d) {
  return Element(d.take_next({"f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8"}));
}

bool is_of_bytes(Element element) {
  return element >= Element::e4m3;
}

bool go_together(const ProductForm& form) {
  const bool of_integers = form.a >= Element::s8;
  const bool is_pair = is_of_bytes(form.a)
                           ? is_of_bytes(form.b) && of_integers == (form.b >= Element::s8)
                           : form.a == form.b;
  const bool has_half_sums = form.a != Element::bf16 && form.a != Element::tf32;
  return is_pair && (of_integers ? form.accumulator == Type::s32
                                 : form.accumulator == Type::f32 ||
                                       (form.accumulator == Type::f16 && has_half_sums));
}

u8 take_tiles(Decoding& d, Element element) {
  int depth = element == Element::tf32 ? 8 : 16;
  if (is_of_bytes(element)) depth = 32;
  for (u8 tiles = 1; tiles <= 32; ++tiles) {
    if (d.take(fmt::format("m64n{}k{}", 8 * tiles, depth))) return tiles;
  }
  Decoding::reject();
}

/// The operands are D, A, B, whether to add, the signs of A and B, and whether each descriptor is
/// transposed. Integers have no signs, and only 16-bit types can be transposed.
ProductForm take_form(Decoding& d) {
  ProductForm form{};
  form.accumulator = d.take_type();
  form.a = take_element(d);
  form.b = take_element(d);
  Decoding::require(go_together(form));
  form.tiles = take_tiles(d, form.a);
  form.has_a_in_registers = d.operand(1).form == Operand::Form::vector;

  std::size_t next = 4;
  const auto number = [&] { return s64(d.term(next++).bits); };
  if (form.accumulator == Type::s32) {
    form.negates_or_saturates = d.take("satfinite");
  } else {
    const s64 sign_of_a = number();
    form.negates_or_saturates = sign_of_a != number();
  }
  if (form.a <= Element::bf16) {
    form.is_a_transposed = !form.has_a_in_registers && number() != 0;
    form.is_b_transposed = number() != 0;
  }
  d.expect_operands(next);
  return form;
}

void decode_product(Decoding& d) {
  Op first = aligned_op(d, d.operand_count());
  const ProductForm form = take_form(d);
  first.run = start;
  first.immediate = std::bit_cast<s64>(form);
  d.add_sources(first, 2, Type::b64);
  d.add_sources(first, 3, Type::pred);
  Op of_a{.run = nothing};
  if (form.has_a_in_registers) {
    Decoding::require(d.add_sources(of_a, 1, Type::b32) == 4);
  } else {
    d.add_sources(first, 1, Type::b64);
  }

  const std::vector<Term>& registers = d.operand(0).terms;
  Decoding::require(registers.size() == form.registers());
  std::vector<Op> writers;
  std::vector<Op> readers;
  for (std::size_t n = 0; n < registers.size(); ++n) {
    if (n % kRegistersPerOp == 0) {
      writers.push_back({.run = nothing});
      readers.push_back({.run = nothing, .guard = first.src[2]});
    }
    const Slot slot = d.destination(registers[n], Type::b32)[0];
    writers.back().dst.push(slot);
    readers.back().src.push(slot);
  }
  d.emit(first);
  d.emit(of_a);
  for (const Op& op : readers) d.emit(op);
  for (const Op& op : writers) d.emit(op);
}

void decode_wgmma(Decoding& d) {
  d.needs_hopper();
  const int kind = d.take_one({"mma_async", "fence", "commit_group", "wait_group"});
  if (kind == 0) {
    decode_product(d);
    return;
  }
  const bool waits = kind == 3;
  Op op = aligned_op(d, waits ? 1 : 0);
  op.run = std::array<Handler, 3>{fence, commit, nullptr}.at(kind - 1);
  d.emit(op);
  if (waits) d.emit({.run = wait, .flow = Flow::wait, .immediate = s64(d.term(0).bits)});
}

}  // namespace

DecoderTable wgmma_instructions() {
  return {{"wgmma", decode_wgmma}};
}

}  // namespace ptxemu
