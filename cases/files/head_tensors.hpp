// The tensors that have a number for each head: ALiBi's slopes, the sinks, their gradient and the
// descales of FP8.
#pragma once

#include "cases/files/problem_file.hpp"

namespace attncheck {

/// Reads those that the file has, and tells its problem of them. Throws InputError.
void read_head_tensors(const OperandArrays& saved, ProblemFile& file);

}  // namespace attncheck
