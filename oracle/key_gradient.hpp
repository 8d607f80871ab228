// Adds up dK or dV over blocks and heads. Private to the oracle, since it brings in Eigen.
#pragma once

#include <optional>

#include "oracle/block.hpp"
#include "oracle/fast.hpp"
#include "oracle/rounding.hpp"

namespace attncheck {

/// What one block adds to a gradient, its bound and its variance. A part that is not wanted is
/// empty.
struct KeyShare {
  KeyProduct value;
  KeyProduct bound;
  KeyProduct variance;
};

/// FlashAttention-2 rounds each query head's share before it sums a group, so the bound and the
/// variance are finished a head at a time.
class KeyGradient {
 public:
  /// Fills those tensors of `result` that have elements. Its deviations get variances.
  KeyGradient(const Problem& problem, Operand which, std::optional<Profile> profile,
              Reference& result);

  /// Adds to some of the block's keys. To each key, a head's blocks must come in order.
  void add(const Block& block, const KeyShare& share, const Range& keys);

  /// Rounds a head's sums, after its last block. With grouped heads, this must come before the next
  /// head's first block.
  void finish_head(const Block& block);

 private:
  using Rows = Eigen::Map<Matrix>;

  /// All keys of the block's KV head; none if the part is not wanted.
  [[nodiscard]] Rows rows_in(Reference& sums, Outputs Reference::* part, const Block& block) const;
  [[nodiscard]] Rows of_head(Outputs Reference::* part, const Block& block);

  Operand which_;
  Rounding rounding_;
  Reference& result_;
  Reference head_;  // the sums of the query head in progress, if heads are grouped
};

}  // namespace attncheck
