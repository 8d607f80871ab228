#pragma once

#include <numbers>

#include "oracle/problem.hpp"

namespace attncheck {

/// Choices on which correct kernels differ.
struct Conventions {
  bool lse_base_2 = false;
  double empty_row_lse = -HUGE_VAL;
  bool alibi_by_key = false;  // under a plain causal mask, LSE is larger by slope * diagonal
  bool clears_spare_rows = false;
  bool reads_padding = false;
  bool zeroed_outputs = false;
  bool finite_cache = false;          // the unused rows of K and V must be finite
  bool finite_before_window = false;  // so must those that lie before every query's window

  /// What a natural logarithm is multiplied by.
  [[nodiscard]] double lse_unit() const { return lse_base_2 ? std::numbers::log2e : 1; }
};

/// Whether a kernel with these conventions must write this row of an output.
bool is_judged(const Problem& problem, Operand output, const Conventions& conventions,
               const Position& row);

/// Calls visit(batch, head, row) for each row of an output that is judged.
template <class Visit>
void for_each_judged_row(const Problem& problem, Operand output, const Conventions& conventions,
                         const Visit& visit) {
  for_each_row(shape_of(problem, output), [&](Index b, Index h, Index i) {
    if (is_judged(problem, output, conventions, {b, h, i})) visit(b, h, i);
  });
}

/// Rewrites the oracle's LSE as a kernel with these conventions would give it.
void to_convention(const Problem& problem, const Conventions& conventions, Tensor& lse);

}  // namespace attncheck
