#pragma once

#include <filesystem>

#include "gate/run/judged_case.hpp"

namespace attncheck {

/// Finds a simpler case that fails in the same way. With a folder, saves its tensors there. Its
/// replay command is left for the caller.
Shrunk shrink_failure(const Case& c, Subject& subject, const CaseOptions& options,
                      const CaseResult& result, const std::optional<std::filesystem::path>& folder);

}  // namespace attncheck
