#include "cases/conventions.hpp"

namespace attncheck {

Index judged_rows(const Problem& problem, Operand output, const Conventions& conventions) {
  if (conventions.clears_spare_rows) return shape_of(problem, output).rows;
  return is_key_side(output) ? problem.used_keys() : problem.used_queries();
}

void to_convention(const Problem& problem, const Conventions& conventions, Tensor& lse) {
  const bool by_key =
      conventions.alibi_by_key && problem.causal != Causal::none && problem.window.left < 0;
  for_each_position(problem.row_shape(), [&](const Position& at) {
    if (lse[at] == -HUGE_VAL) {
      lse[at] = conventions.empty_row_lse;
      return;
    }
    if (by_key) {
      const Index first_key = problem.sequence_of(at.batch, at.row).keys.begin;
      lse[at] += problem.alibi_slope(at) * static_cast<double>(problem.diagonal(at) - first_key);
    }
    lse[at] *= conventions.lse_unit();
  });
}

}  // namespace attncheck
