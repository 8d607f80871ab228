// Goes on drawing cases from all that the subject declares, until its time is up.
#pragma once

#include "gate/run/runner.hpp"

namespace attncheck {

/// Adds its cases to those that have run, and gives `kept` the number of each.
Search search(Runner& runner, const Jobs& jobs, const RunOptions& options,
              std::vector<RunCase>& cases, const std::function<void(std::size_t)>& kept);

}  // namespace attncheck
