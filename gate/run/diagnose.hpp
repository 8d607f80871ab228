// Runs a failing case again, and others like it, to say why it fails.
#pragma once

#include <filesystem>

#include "gate/judge/explanation.hpp"
#include "gate/run/judged_case.hpp"

namespace attncheck {

/// The cases that are worth a whole diagnosis, at most `count`: the first of each family, then the
/// second, and so on.
std::vector<std::size_t> choose_suspects(const std::vector<CaseResult>& results, std::size_t count);

/// Tries every explanation. For a generated case, one must also predict what the subject does at
/// other lengths. Names those that hold in the result, and returns them.
std::vector<Explanation> search_for_causes(const TestCase& test, Subject& subject,
                                           const CaseOptions& options, CaseResult& result);

/// Names those of these explanations that reproduce this case too.
void match_causes(const TestCase& test, Subject& subject, const CaseOptions& options,
                  const std::vector<Explanation>& known, CaseResult& result);

/// Finds a simpler case that fails in the same way. With a folder, saves its tensors there. Its
/// replay command is left for the caller.
Shrunk shrink_failure(const Case& c, Subject& subject, const CaseOptions& options,
                      const CaseResult& result, const std::optional<std::filesystem::path>& folder);

}  // namespace attncheck
