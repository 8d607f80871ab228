#include "oracle/value_range.hpp"

#include <cmath>
#include <vector>

#include "oracle/rounding.hpp"

namespace attncheck {
namespace {

// Weights that miss 1 by more than this are a fault, however large the scores.
constexpr double kMaxMergeError = 0.125;

/// How far from 1 the weights of a row may sum.
double weight_error(const Rounding& rounding, Index keys, double lse) {
  const double rounded_p = rounding.u + static_cast<double>(keys) * rounding.eta;
  const double sums = rounding.output_sum(keys).relative + sum_error(keys);
  // Split kernels weigh their parts by exp(LSE of the part - LSE), in float32.
  const double merge = std::min(4 * kW * std::abs(lse), kMaxMergeError) + rounding.exp_error;
  return (1 + rounded_p) * (1 + sums) * (1 + merge) - 1;
}

}  // namespace

ValueRange output_range(const Problem& problem, const Inputs& inputs, const Tensor& lse,
                        Profile profile) {
  const Rounding rounding(problem.dtype, profile);
  ValueRange range{Tensor(problem.output_shape()), Tensor(problem.output_shape())};
  std::vector<double> low;
  std::vector<double> high;
  Range covered;  // the keys that low and high describe

  for_each_row(problem.output_shape(), [&](Index b, Index h, Index i) {
    const Range keys = problem.visible_keys({b, h, i});
    if (i == 0 || keys.begin != covered.begin || inputs[Operand::bias]) {
      low.assign(problem.value_size, HUGE_VAL);
      high.assign(problem.value_size, -HUGE_VAL);
      covered = {keys.begin, keys.begin};
    }
    for (; covered.end < keys.end; ++covered.end) {
      if (inputs.hides({b, h, i, covered.end})) continue;
      const auto row = inputs[Operand::v].row(b, problem.kv_head(h), covered.end);
      for (Index d = 0; d < problem.value_size; ++d) {
        low[d] = std::min(low[d], row[d]);
        high[d] = std::max(high[d], row[d]);
      }
    }
    if (std::isinf(lse[{b, h, i}])) return;

    const double relative = weight_error(rounding, keys.size(), lse[{b, h, i}]);
    const double underflow = rounding.output_sum(keys.size()).underflow;
    for (Index d = 0; d < problem.value_size; ++d) {
      const double largest = std::max(std::abs(low[d]), std::abs(high[d]));
      const double slack = rounding.after_rounding(largest, relative * largest + underflow);
      range.low[{b, h, i, d}] = low[d] - slack;
      range.high[{b, h, i, d}] = high[d] + slack;
    }
  });
  return range;
}

}  // namespace attncheck
