// What wmma takes from mma.
#pragma once

#include "gpu/emulator/decode/decoding.hpp"

namespace ptxemu {

/// An op that all lanes reach together, for an instruction with .sync.aligned.
Op aligned_op(Decoding& d, std::size_t operands);

/// m16n8, with the depth in the op's immediate. Sources: A, B, C.
Handler mma_handler(Type input);

}  // namespace ptxemu
