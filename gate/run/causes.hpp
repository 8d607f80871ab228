// Runs a failing case again, and others like it, to say which fault it has.
#pragma once

#include "cases/trigger.hpp"
#include "gate/judge/explanation.hpp"
#include "gate/run/judged_case.hpp"

namespace attncheck {

/// What the run knows about a failure, beyond the case itself.
struct Context {
  Trigger trigger;
  std::vector<Case> fellows;  // a few other cases that meet the trigger and fail in the same way
  std::vector<Case> others;   // and a few that fail so, whether or not they meet it
};

/// Tries every explanation. For a generated case, one must also predict what the subject does in
/// other cases that meet the trigger. Names those that hold in the result, and returns them.
std::vector<Explanation> search_for_causes(const TestCase& test, const Context& context,
                                           Subject& subject, const CaseOptions& options,
                                           CaseResult& result);

/// Names those of these explanations that reproduce this case too.
void match_causes(const TestCase& test, Subject& subject, const CaseOptions& options,
                  const std::vector<Explanation>& known, CaseResult& result);

}  // namespace attncheck
