#include "cases/conventions.hpp"

namespace attncheck {

bool is_judged(const Problem& problem, Operand output, const Conventions& conventions,
               const Position& row) {
  if (conventions.clears_spare_rows || is_score_gradient(output)) return true;
  return is_key_side(output) ? !problem.is_spare_key(row.batch, row.row)
                             : !problem.is_spare_query(row.batch, row.row);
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
