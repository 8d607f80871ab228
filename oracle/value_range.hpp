#pragma once

#include "oracle/call_tensors.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

struct ValueRange {
  Tensor low;
  Tensor high;
};

/// For each element of O, the range of the visible V in its channel, widened by what rounding can
/// add. It holds however wrong the scores are, so it still judges rows that have no bound.
ValueRange output_range(const Problem& problem, const Inputs& inputs, const Tensor& lse,
                        Profile profile = Profile::strict);

}  // namespace attncheck
