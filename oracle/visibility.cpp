#include "oracle/visibility.hpp"

namespace attncheck {

Usage find_usage(const Problem& problem, const Inputs& inputs) {
  Usage usage{RowFlags(problem.row_shape()),
              RowFlags({problem.batch, problem.kv_heads, problem.keys, 1})};
  Index marked = 0;  // without a bias, the keys before this were marked by earlier rows
  for_each_row(problem.row_shape(), [&](Index b, Index h, Index i) {
    const Range keys = problem.visible_keys({b, h, i});
    if (i == 0 || inputs[Operand::bias]) marked = 0;
    bool sees_any = !inputs[Operand::bias] && !keys.empty();
    for (Index j = std::max(keys.begin, marked); j < keys.end; ++j) {
      if (inputs.hides({b, h, i, j})) continue;
      usage.keys[{b, problem.kv_head(h), j}] = 1;
      sees_any = true;
    }
    marked = keys.end;
    usage.queries[{b, h, i}] = std::uint8_t(sees_any);
  });
  return usage;
}

}  // namespace attncheck
