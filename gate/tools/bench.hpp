// Times a kernel on a GPU, and judges what it computed outside the timed window.
#pragma once

#include "gate/run/test_case.hpp"
#include "results/bench.hpp"

namespace attncheck {

/// The grid, made to fit the subject. `globs` select from it, or give whole ids.
std::vector<Case> bench_cases(const Capabilities& subject, const std::vector<std::string>& globs);

/// Adds the case's result and, if its numbers are right, its times.
void time_case(const Case& c, Subject& subject, int repeats, Bench& bench);

}  // namespace attncheck
