#include "oracle/value_range.hpp"

#include <cmath>
#include <vector>

#include "oracle/rounding.hpp"

namespace attncheck {
namespace {

// Weights that miss 1 by more than this are a fault, however large the scores.
constexpr double kMaxMergeError = 0.125;

Rounding widest_rounding(const Problem& problem, Profile profile) {
  Rounding rounding(problem, profile);
  if (problem.descales) rounding.admit_dequantising(0, 0, rounding.u);
  return rounding;
}

/// How far from 1 the weights of a row may sum.
double weight_error(const Rounding& rounding, Index keys, double lse) {
  const double rounded_p = rounding.weight_u + static_cast<double>(keys) * rounding.weight_eta;
  const double sums = rounding.output_sum(keys).relative + sum_error(keys);
  // Split kernels weigh their parts by exp(LSE of the part - LSE), in float32.
  const double merge = std::min(4 * kW * std::abs(lse), kMaxMergeError) + rounding.exp_error;
  return (1 + rounded_p) * (1 + sums) * (1 + merge) - 1;
}

/// Widens the extremes of some keys' V by what rounding can add to O.
void widen(RowRange& range, const Problem& problem, const Rounding& rounding, Index keys,
           double lse) {
  const double relative = weight_error(rounding, keys, lse);
  const double underflow = rounding.output_sum(keys).underflow;
  for (auto& [low, high] : range) {
    if (std::isinf(low)) continue;               // there was no key
    if (problem.sinks || problem.dropout > 0) {  // the weights may sum to less than 1
      low = std::min(low, 0.0) / (1 - problem.dropout);
      high = std::max(high, 0.0) / (1 - problem.dropout);
    }
    const double largest = std::max(std::abs(low), std::abs(high));
    const double slack = rounding.after_rounding(largest, relative * largest + underflow);
    low -= slack;
    high += slack;
  }
}

/// The extremes of V over the keys that one query after another sees. Neither end of those keys
/// falls, so they are a queue. It is kept as two stacks, which visit each key only twice however
/// wide the window is.
class SlidingExtremes {
 public:
  /// With `use_bias`, the keys that the bias hides are left out.
  SlidingExtremes(const Problem& problem, const Inputs& inputs, bool use_bias)
      : problem_(problem), inputs_(inputs), use_bias_(use_bias) {}

  /// The queries of a head must come in order, from its first.
  RowRange of(const Position& query) {
    const Range keys = problem_.visible_keys(query);
    const bool has_own_bias = use_bias_ && inputs_.masks_each_query();
    if (query.row == 0 || has_own_bias || keys.begin >= newer_keys_.end) {
      restart(keys.begin);
    } else if (keys.begin > newer_keys_.begin) {
      turn_over(query, keys.begin);
    }
    for (; newer_keys_.end < keys.end; ++newer_keys_.end) add(query, newer_keys_.end, newer_);

    older_.resize(newer_keys_.begin - keys.begin);
    RowRange range = newer_;
    for (Index d = 0; !older_.empty() && d < problem_.value_size; ++d) {
      range[d].include(older_.back()[d]);
    }
    return range;
  }

 private:
  void add(Position query, Index key, RowRange& range) const {
    query.column = key;
    if (use_bias_ && inputs_.hides(query)) return;
    const auto row = inputs_[Operand::v].row(query.batch, problem_.kv_head(query.head), key);
    for (Index d = 0; d < problem_.value_size; ++d) range[d].include({row[d], row[d]});
  }

  void restart(Index key) {
    older_.clear();
    newer_.assign(problem_.value_size, {});
    newer_keys_ = {key, key};
  }

  /// Makes the newer keys from `first` on into the older ones.
  void turn_over(const Position& query, Index first) {
    const Index end = newer_keys_.end;
    restart(end);
    RowRange range = newer_;
    for (Index key = end - 1; key >= first; --key) {
      add(query, key, range);
      older_.push_back(range);
    }
  }

  const Problem& problem_;
  const Inputs& inputs_;
  bool use_bias_;
  Range newer_keys_;
  RowRange newer_;
  std::vector<RowRange> older_;  // entry n covers the n + 1 keys before the newer ones
};

}  // namespace

ValueRange output_range(const Problem& problem, const Inputs& inputs, const Tensor& lse,
                        Profile profile) {
  const Rounding rounding = widest_rounding(problem, profile);
  ValueRange range{Tensor(problem.output_shape()), Tensor(problem.output_shape())};
  SlidingExtremes extremes(problem, inputs, true);
  for_each_position(problem.row_shape(), [&](const Position& query) {
    RowRange row = extremes.of(query);
    if (std::isinf(lse[query])) return;
    widen(row, problem, rounding, problem.visible_keys(query).size(), lse[query]);
    for (Position at = query; at.column < problem.value_size; ++at.column) {
      range.low[at] = row[at.column].low;
      range.high[at] = row[at.column].high;
    }
  });
  return range;
}

void for_each_wide_range(const Problem& problem, const Inputs& inputs, Profile profile,
                         const std::function<void(const Position&, const RowRange&)>& visit) {
  const Rounding rounding = widest_rounding(problem, profile);
  SlidingExtremes extremes(problem, inputs, !inputs.masks_each_query());
  for_each_position(problem.row_shape(), [&](const Position& query) {
    RowRange row = extremes.of(query);
    widen(row, problem, rounding, problem.visible_keys(query).size(), HUGE_VAL);
    visit(query, row);
  });
}

}  // namespace attncheck
