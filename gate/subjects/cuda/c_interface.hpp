// Between the C interface and the C++ model.
#pragma once

#include "attncheck.h"
#include "gate/subjects/subject.hpp"

namespace attncheck {

/// Throws InputError if the declaration contradicts itself or declares nothing.
Capabilities capabilities_from(const attncheck_declaration& declaration);
Conventions conventions_from(const attncheck_declaration& declaration);

/// Everything but the tensors.
attncheck_call call_for(const Setup& setup);

}  // namespace attncheck
