// The names that people give their tensors.
#pragma once

#include "cases/files/arrays.hpp"

namespace attncheck {

/// The project's own name for what this one means, in any letter case.
std::optional<std::string> usual_name(const std::string& name);

/// Gives each array its usual name, and notes the changes. Throws InputError if two mean the same.
Arrays with_usual_names(Arrays arrays, std::vector<std::string>& notes);

}  // namespace attncheck
