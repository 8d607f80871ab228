// Saved partial results, as the problem that oracle/merge.hpp makes of their merge.
#pragma once

#include "cases/files/problem_file.hpp"

namespace attncheck {

inline bool is_merge(const OperandArrays& saved) {
  return saved.has(Operand::o_parts) || saved.has(Operand::lse_parts);
}

/// Fills in the problem and its tensors, and sets the layout of `saved`. Throws InputError.
void read_merge(OperandArrays& saved, const FileOptions& options, ProblemFile& file);

}  // namespace attncheck
