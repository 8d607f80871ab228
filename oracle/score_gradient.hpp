// Adds up dBias or dSinks over blocks. Private to the oracle, since it brings in Eigen.
#pragma once

#include "oracle/block.hpp"
#include "oracle/fast.hpp"
#include "oracle/rounding.hpp"

namespace attncheck {

/// What one block adds to such a gradient, its bound and its variance. Each has a row for each
/// query, and a column for each key or one for the sink. A part that is not wanted is empty.
struct ScoreShare {
  Matrix value;
  Matrix bound;
  Matrix variance;
};

/// The error of the sum that gives one element of the gradient.
SumError score_gradient_sum(const Problem& problem, const Rounding& rounding, Operand gradient);

/// Adds a share to `result`, whose deviations are variances so far. Blocks must come in order.
void add_score_share(const Block& block, Operand gradient, const ScoreShare& share,
                     Reference& result);

/// Adds the cost of the last rounding, after the last block.
void finish_score_gradient(const Problem& problem, Profile profile, Operand gradient,
                           Reference& result);

}  // namespace attncheck
