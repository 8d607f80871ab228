// Translates between the structs of include/attncheck.h and the rest of the program.
#pragma once

#include "attncheck.h"
#include "cases/capabilities.hpp"

namespace attncheck {

/// Throws InputError if the declaration contradicts itself or declares nothing.
Capabilities capabilities_from(const attncheck_declaration& declaration);
Conventions conventions_from(const attncheck_declaration& declaration);

/// A call with the sizes and options of a problem, and no tensors yet.
attncheck_call call_for(const Setup& setup);

/// Gives a call one of its tensors.
void set_tensor(attncheck_call& call, const Problem& problem, Operand operand, void* data,
                const Strides& strides);

}  // namespace attncheck
