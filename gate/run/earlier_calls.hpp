// A kernel may keep something from one call to the next, such as a plan that holds the scale. Its
// failures then come and go with the order of the cases, and their replays pass.
#pragma once

#include "gate/run/runner.hpp"

namespace attncheck {

/// Whether the failure `cases[n]` passes when other calls have not come before it.
bool depends_on_earlier_calls(std::span<const RunCase> cases, std::size_t n, Subject& subject,
                              const Jobs& jobs, const RunOptions& options);

}  // namespace attncheck
