#include "oracle/visibility.hpp"

namespace attncheck {

Usage find_usage(const Problem& problem, const Inputs& inputs) {
  Usage usage{RowFlags(problem.row_shape()),
              RowFlags({problem.batch, problem.kv_heads, problem.keys, 1})};
  // Unless each query has its own bias, a row need only look at the keys that are new to it.
  const bool has_own_bias = inputs[Operand::bias].shape().rows > 1;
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
  return usage;
}

}  // namespace attncheck
