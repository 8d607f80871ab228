// Each file in this folder models one family of instructions: first what they mean, then how they
// are decoded. Names follow the PTX manual.
#pragma once

#include <map>
#include <string_view>

#include "gpu/emulator/decode/decoding.hpp"

namespace ptxemu {

using Decoder = void (*)(Decoding&);
using DecoderTable = std::map<std::string_view, Decoder>;

// These four share opcodes, and the instruction's type and its .cc choose among them.
DecoderTable integer_arithmetic();
DecoderTable carry_arithmetic();
DecoderTable float_arithmetic();
DecoderTable half_arithmetic();

DecoderTable packed_integer_instructions();
DecoderTable logic_instructions();
DecoderTable comparison_instructions();
DecoderTable conversion_instructions();
DecoderTable move_instructions();
DecoderTable memory_instructions();
DecoderTable atomic_instructions();
DecoderTable async_copy_instructions();
DecoderTable exchange_instructions();
DecoderTable matrix_instructions();
DecoderTable wmma_instructions();
DecoderTable control_instructions();
DecoderTable mbarrier_instructions();
DecoderTable tensor_map_instructions();
DecoderTable wgmma_instructions();
DecoderTable cluster_instructions();

// What one family takes from another.
Lanewise integer_product(bool high_part, Type type);
void decode_cvt_pack(Decoding& d);
/// add, min and max on pairs of 16-bit integers, or with .relu.
void decode_simd_arithmetic(Decoding& d);
/// cp.async.bulk and cp.reduce.async.bulk, once `bulk` has been taken.
void decode_bulk_copy(Decoding& d);
/// st.async and red.async, once `async` has been taken.
void decode_remote_store(Decoding& d);
void decode_copy_arrival(Decoding& d);
void decode_cluster_barrier(Decoding& d);
/// fence.proxy, once `proxy` has been taken.
void decode_proxy_fence(Decoding& d);

/// Throws Unmodelled for an unknown opcode.
Decoder decoder_for(std::string_view opcode);

}  // namespace ptxemu
