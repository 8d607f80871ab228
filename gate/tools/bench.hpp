// Times a kernel on a GPU, and judges what it computed outside the timed window.
#pragma once

#include "gate/run/judged_case.hpp"
#include "results/bench.hpp"

namespace attncheck {

/// The grid, made to fit the subject. `globs` select from it, or give whole ids.
std::vector<Case> bench_cases(const Capabilities& subject, const std::vector<std::string>& globs);

/// A case that times the whole shape, and judges one KV head of one batch entry. If the numbers are
/// right, it adds its times to `bench`, which must outlive it.
TestCase timed_case(const Case& c, int repeats, Bench& bench);

}  // namespace attncheck
