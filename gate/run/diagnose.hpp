// Sorts a run's failures into groups, and finds for each its trigger, its cause and a small case.
#pragma once

#include "gate/run/runner.hpp"

namespace attncheck {

/// Fills in the diagnoses. They do not depend on the number of jobs.
void diagnose(std::span<RunCase> cases, Jobs& jobs, const RunOptions& options);

}  // namespace attncheck
