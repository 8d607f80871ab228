// --rows: the checks that need no oracle, and so can cover the rows outside the sample.
#pragma once

#include "gate/judge/judge.hpp"

namespace attncheck {

/// Applies the `zero` check to every output, and the `range` check to O, in the rows that the judge
/// of a sample does not see. `usage` and `outputs` are those of the whole problem.
void scan_other_rows(const Problem& whole, const Usage& usage, const Judge& of_sample,
                     const Outputs& outputs, std::vector<Finding>& findings);

}  // namespace attncheck
