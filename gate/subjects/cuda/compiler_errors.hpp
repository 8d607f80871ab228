#pragma once

#include <string>

namespace attncheck {

/// From all that nvcc printed, the lines of its first error, and a hint if its kind is known.
std::string explain_errors(const std::string& output);

}  // namespace attncheck
