// The tensor cores' FP8 accumulator takes no term that is 2^14 times smaller than itself. A kernel
// that keeps O there over a long row is inside its bound, and may still lose most of O.
#pragma once

#include <optional>

#include "gate/judge/truth.hpp"
#include "results/report.hpp"

namespace attncheck {

/// A finding if O falls short of the truth by over a quarter, as that of such a model kernel does.
std::optional<Finding> find_stalled_sum(const Truth& truth, const Inputs& inputs,
                                        const Tensor& got);

}  // namespace attncheck
