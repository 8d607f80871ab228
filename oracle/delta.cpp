#include "oracle/delta.hpp"

#include "oracle/rounding.hpp"

namespace attncheck {

Tensor dq_bound_given(const Tensor& o, const Tensor& d_o, DType type, const Reference& reference) {
  const DeltaShare& share = reference.delta;
  Tensor bound = reference.bounds[Operand::dq];
  for_each_row(o.shape(), [&](Index b, Index h, Index i) {
    const auto given = o.row(b, h, i);
    const auto truth = reference.values[Operand::o].row(b, h, i);
    const auto weights = d_o.row(b, h, i);
    double error = 0;
    double terms = 0;
    for (std::size_t d = 0; d < given.size(); ++d) {
      // A file may hold O as it was before its rounding.
      const double rounded = round_to(type, given[d]);
      error += weights[d] * (rounded - truth[d]);
      terms += std::abs(weights[d] * rounded);
    }
    const double known = std::abs(error) + sum_error(std::ssize(given)) * terms;
    const double spared =
        share.from_any_o[{b, h, i}] - std::max(known, share.from_wide_o[{b, h, i}]);
    if (!(spared > 0)) return;  // O is itself wrong, or NaN

    const auto row = bound.row(b, h, i);
    const auto dq_per_delta = share.dq_per_delta.row(b, h, i);
    for (std::size_t d = 0; d < row.size(); ++d) row[d] -= spared * dq_per_delta[d];
  });
  return bound;
}

}  // namespace attncheck
