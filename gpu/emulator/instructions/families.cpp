#include "gpu/emulator/instructions/families.hpp"

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

Decoder find(const DecoderTable& table, std::string_view opcode) {
  const auto found = table.find(opcode);
  Decoding::require(found != table.end());
  return found->second;
}

void decode_arithmetic(Decoding& d) {
  static const DecoderTable kInteger = integer_arithmetic();
  static const DecoderTable kCarry = carry_arithmetic();
  static const DecoderTable kFloat = float_arithmetic();
  static const DecoderTable kHalf = half_arithmetic();
  if (d.has_any({"u16x2", "s16x2"}) || (d.has_any({"relu"}) && d.has_any({"s32"}))) {
    decode_simd_arithmetic(d);
    return;
  }
  const Type type = d.peek_type();
  if (d.has_any({"cc"})) {
    find(kCarry, d.opcode())(d);
  } else if (is_half(type)) {
    find(kHalf, d.opcode())(d);
  } else {
    find(is_float(type) ? kFloat : kInteger, d.opcode())(d);
  }
}

DecoderTable all_decoders() {
  DecoderTable all;
  for (const auto family : {integer_arithmetic, float_arithmetic, half_arithmetic}) {
    for (const auto& entry : family()) all[entry.first] = decode_arithmetic;
  }
  for (const auto family :
       {carry_arithmetic, packed_integer_instructions, logic_instructions, comparison_instructions,
        conversion_instructions, move_instructions, memory_instructions, atomic_instructions,
        async_copy_instructions, exchange_instructions, matrix_instructions, wmma_instructions,
        control_instructions, mbarrier_instructions, tensor_map_instructions, wgmma_instructions,
        cluster_instructions}) {
    all.merge(family());
  }
  return all;
}

}  // namespace

Decoder decoder_for(std::string_view opcode) {
  static const DecoderTable kAll = all_decoders();
  if (opcode == "tcgen05" || opcode == "clusterlaunchcontrol") throw Unmodelled("Blackwell's");
  return find(kAll, opcode);
}

}  // namespace ptxemu
