// The functions that a kernel may call although its module does not define them.
#pragma once

#include "gpu/emulator/decode/decoding.hpp"

namespace ptxemu {

/// Decodes a call to printf or a failed assert, and returns false for any other. `at` is the
/// operand that names the function.
bool decode_system_call(Decoding& d, std::size_t at);

}  // namespace ptxemu
