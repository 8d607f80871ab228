#pragma once

#include "cases/stored_call.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

/// Adds a finding unless K or V, as the kernel left it, is as before but for the new rows.
void check_appended(const StoredCall& stored, Operand cache, const Tensor& after,
                    KernelResult& result);

}  // namespace attncheck
