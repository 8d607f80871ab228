// Runs the neighbours of a failing case, to find its trigger.
#pragma once

#include "cases/trigger.hpp"
#include "gate/run/judged_case.hpp"

namespace attncheck {

Trigger try_neighbours(const Case& failure, const CaseResult& result, Subject& subject,
                       const CaseOptions& options);

}  // namespace attncheck
