// What to tell a user whose kernel has a finding of the sanitizer, and works on their GPU.
#pragma once

#include "results/report.hpp"

namespace attncheck {

/// What NVIDIA's manuals promise about such code, for the findings that GPUs often let pass.
/// Empty for the others.
std::string_view promise_about(const Finding& finding);

/// Says how to accept the run's findings of those kinds, and no others. May be empty.
std::string acceptance_advice(const Report& report);

}  // namespace attncheck
