// The oracle's view of one output, which every check of the numbers is given.
#pragma once

#include "oracle/visibility.hpp"

namespace attncheck {

/// What the oracle says of one output.
struct Truth {
  const Problem& problem;
  Operand output;
  const Tensor& values;
  const Tensor& bounds;
  const Tensor& deviations;  // may have no elements
  const RowFlags& used;

  /// The length of the side that its rows are not on.
  [[nodiscard]] Index other_length() const {
    return sums_over_queries(output) ? problem.queries : problem.keys;
  }

  /// Calls visit(row) for each row that takes part, with its position.
  template <class Visit>
  void for_each_used_row(const Visit& visit) const {
    for_each_position(used.shape(), [&](const Position& row) {
      if (used[row] != 0) visit(row);
    });
  }

  /// Calls visit(column, error, true value), both over the deviation, for each element of a row
  /// that has a bound and a deviation, and is finite in `got`.
  template <class Visit>
  void for_each_z(const Position& row, const Tensor& got, const Visit& visit) const {
    const Index first = values.offset(row.batch, row.head, row.row);
    for (Index d = 0; d < values.shape().columns; ++d) {
      const Index n = first + d;
      const double sigma = deviations.values()[n];
      if (!(sigma > 0) || std::isinf(bounds.values()[n]) || !std::isfinite(got.values()[n])) {
        continue;
      }
      visit(d, (got.values()[n] - values.values()[n]) / sigma, values.values()[n] / sigma);
    }
  }
};

}  // namespace attncheck
