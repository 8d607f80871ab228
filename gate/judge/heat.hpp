#pragma once

#include "gate/judge/truth.hpp"
#include "results/report.hpp"

namespace attncheck {

/// A map of error over bound, for the first `rows` rows of the head that `at` lies in.
HeatMap heat_map(const Truth& truth, const Tensor& got, const Position& at, Index rows);

}  // namespace attncheck
