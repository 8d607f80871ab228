#pragma once

#include "cases/conventions.hpp"
#include "gate/judge/truth.hpp"
#include "results/report.hpp"

namespace attncheck {

/// A map of error over bound, for the judged rows of the head that `at` lies in.
HeatMap heat_map(const Truth& truth, const Tensor& got, const Position& at,
                 const Conventions& conventions);

}  // namespace attncheck
