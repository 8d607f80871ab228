// Tells a user how a file was read, and where that is unlikely to be what was meant.
#pragma once

#include "cases/files/problem_file.hpp"

namespace attncheck {

/// Sets the `reading` of a file that has been read, and adds to its notes and doubts.
void describe_reading(const OperandArrays& saved, Purpose purpose, ProblemFile& file);

}  // namespace attncheck
