// Adds up dK or dV over blocks and heads. Private to the oracle, since it brings in Eigen.
#pragma once

#include <optional>

#include "oracle/block.hpp"
#include "oracle/fast.hpp"
#include "oracle/rounding.hpp"

namespace attncheck {

/// A matrix that is not wanted is empty.
struct KeyShare {
  Matrix value;
  Matrix bound;
  Matrix variance;
};

/// FlashAttention-2 rounds each query head's share before it sums a group, so the bound and the
/// variance are finished a head at a time.
class KeyGradient {
 public:
  /// Fills those tensors of `result` that have elements. Its deviations get variances.
  KeyGradient(const Problem& problem, Output which, std::optional<Profile> profile,
              Reference& result);

  /// Blocks must come in order.
  void add(const Block& block, const KeyShare& share);

 private:
  void finish_head(const Block& block);

  Output which_;
  Rounding type_;
  Reference& result_;
  KeyShare head_;  // of the query head in progress
};

}  // namespace attncheck
