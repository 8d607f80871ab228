#include "oracle/score_gradient.hpp"

namespace attncheck {
namespace {

void add(const Block& block, const Matrix& share, Tensor& sum) {
  for (Index r = 0; r < share.rows(); ++r) {
    for (Index j = 0; j < share.cols(); ++j) {
      sum.broadcast({block.batch, block.head, block.rows.begin + r, block.keys.begin + j}) +=
          share(r, j);
    }
  }
}

}  // namespace

SumError score_gradient_sum(const Problem& problem, const Rounding& rounding, Operand gradient) {
  const Shape terms = gradient == Operand::dbias ? problem.score_shape() : problem.row_shape();
  const Index count = terms.size() / std::max<Index>(shape_of(problem, gradient).size(), 1);
  return count > 1 ? rounding.gradient_sum(count) : SumError{};
}

void add_score_share(const Block& block, Operand gradient, const ScoreShare& share,
                     Reference& result) {
  add(block, share.value, result.values[gradient]);
  add(block, share.bound, result.bounds[gradient]);
  add(block, share.variance, result.deviations[gradient]);
}

void finish_score_gradient(const Problem& problem, Profile profile, Operand gradient,
                           Reference& result) {
  const SumError sum = score_gradient_sum(problem, Rounding(problem, profile), gradient);
  // A model's sinks are parameters of its own type, and autograd rounds their gradient to that.
  const Rounding last(problem.output_type());
  const auto values = result.values[gradient].values();
  const auto bounds = result.bounds[gradient].values();
  const auto variances = result.deviations[gradient].values();
  for (std::size_t n = 0; n < bounds.size(); ++n) {
    if (bounds[n] > 0) bounds[n] = last.after_rounding(values[n], bounds[n] + sum.underflow);
  }
  for (std::size_t n = 0; n < variances.size(); ++n) {
    variances[n] = last.variance_after_rounding(
        values[n], variances[n] + sum.variance * values[n] * values[n]);
  }
}

}  // namespace attncheck
