#pragma once

#include <filesystem>
#include <vector>

#include "cases/capabilities.hpp"

namespace attncheck {

/// The cases that a short JSON description of a user's own shape asks for: one for each type and
/// pattern. docs/cases.md gives its fields. Throws InputError, naming the field that is wrong.
std::vector<Case> read_description(const std::filesystem::path& path, const Capabilities& subject);

}  // namespace attncheck
