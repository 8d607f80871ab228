#include "oracle/visibility.hpp"

namespace attncheck {

Usage find_usage(const Problem& problem, const Inputs& inputs) {
  Usage usage{RowFlags(problem.row_shape()),
              RowFlags({problem.batch, problem.kv_heads, problem.keys, 1})};
  // Unless each query has its own bias, a row need only look at the keys that are new to it.
  const bool has_own_bias = inputs.masks_each_query();
  Index marked = 0;
  Index last_seen = -1;
  for_each_row(problem.row_shape(), [&](Index b, Index h, Index i) {
    const Range keys = problem.visible_keys({b, h, i});
    if (i == 0 || has_own_bias) {
      marked = 0;
      last_seen = -1;
    }
    for (Index j = std::max(keys.begin, marked); j < keys.end; ++j) {
      if (inputs.hides({b, h, i, j})) continue;
      usage.keys[{b, problem.kv_head(h), j}] = 1;
      last_seen = j;
    }
    marked = keys.end;
    usage.queries[{b, h, i}] = std::uint8_t(keys.contains(last_seen));
  });
  if (inputs[Operand::sinks]) {
    RowFlags& rows = usage.others[Operand::lse] = usage.queries;
    for_each_position(rows.shape(), [&](const Position& at) {
      if (std::isfinite(inputs.sink_of(problem, at))) rows[at] = 1;
    });
  }
  for (const Operand gradient : kGradients) {
    if (!is_score_gradient(gradient) || !has_operand(problem, gradient)) continue;
    const Shape shape = shape_of(problem, gradient);
    usage.others[gradient] = RowFlags({shape.batch, shape.heads, shape.rows, 1}, 1);
  }
  return usage;
}

}  // namespace attncheck
