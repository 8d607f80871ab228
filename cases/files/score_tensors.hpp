// The tensors that have an entry for each score: the mask, the bias, its gradient and dropout's
// keep mask. Each keeps the shape that it was saved in, so an axis of 1 is never expanded.
#pragma once

#include "cases/files/problem_file.hpp"

namespace attncheck {

/// Reads those that the file has, and tells its problem of them. Throws InputError.
void read_score_tensors(const OperandArrays& saved, Purpose purpose, ProblemFile& file);

}  // namespace attncheck
