#pragma once

#include <functional>

#include "oracle/call_tensors.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

struct ValueRange {
  Tensor low;
  Tensor high;
};

/// For each element of O, the range of the visible V in its channel, widened by what rounding can
/// add. It holds however wrong the scores are, so it still judges rows that have no bound.
ValueRange output_range(const Problem& problem, const Inputs& inputs, const Tensor& lse,
                        Profile profile = Profile::strict);

/// Holds nothing until something is included.
struct Interval {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void include(const Interval& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  [[nodiscard]] bool holds(double x) const { return low <= x && x <= high; }
};

/// An interval for each channel of a row.
using RowRange = std::vector<Interval>;

/// Visits each query with a range that holds the one of output_range(), in time and memory that
/// are linear in the length. It needs no LSE. Of the inputs it reads V, and the bias only if all
/// queries share that.
void for_each_wide_range(const Problem& problem, const Inputs& inputs, Profile profile,
                         const std::function<void(const Position&, const RowRange&)>& visit);

}  // namespace attncheck
