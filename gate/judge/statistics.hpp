// The statistical test, for inputs on which a kernel's roundings are independent. Its limits are
// validated, not proved: see docs/bounds.md.
#pragma once

#include "gate/judge/truth.hpp"
#include "oracle/profile.hpp"
#include "results/report.hpp"

namespace attncheck {

/// The errors of a row, or of a key, may move together. Averages need this many of each.
inline constexpr Index kLeastRows = 64;

/// Sets the tensor's statistics, lowers its resolution to what they can see, and adds a finding if
/// one is past its limit. `other_rows` take part on the side that the tensor's rows are not on.
void test_statistics(const Truth& truth, Profile profile, Index other_rows, const Tensor& got,
                     TensorResult& tensor, std::vector<Finding>& findings);

}  // namespace attncheck
