// The names that people give their tensors.
#pragma once

#include "cases/files/arrays.hpp"
#include "oracle/operands.hpp"

namespace attncheck {

/// The operand that has this name or alias, in any letter case.
std::optional<Operand> operand_called(const std::string& name);

/// Gives each array the name that the table of operands has for it, and notes the changes. Throws
/// InputError if two mean the same.
Arrays with_usual_names(Arrays arrays, std::vector<std::string>& notes);

}  // namespace attncheck
