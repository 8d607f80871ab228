// What the files of mma, wmma and wgmma share.
#pragma once

#include "gpu/emulator/decode/decoding.hpp"

namespace ptxemu {

/// Transposes the 8x8 matrix of 16-bit values that a register holds.
void transpose_halves(Plane& matrix);

/// An op that all lanes reach together, for an instruction with .sync.aligned.
Op aligned_op(Decoding& d, std::size_t operands);

/// m16n8, of any depth. Sources: A, B, C.
Handler mma_handler(Type input);

/// Decodes the shape, types and operands of an mma on 8-bit values.
void decode_byte_mma(Decoding& d, Op op);

}  // namespace ptxemu
