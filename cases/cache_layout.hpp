// Where each key of a generated case lies in the cache that a kernel is given.
#pragma once

#include <vector>

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// The layout depends on nothing but the problem, so the model can work it out again.
class CacheLayout {
 public:
  /// The page that unused table entries point to. It holds poison.
  static constexpr Index kUnusedPage = 0;

  /// With `evicts`, the keys before a sequence's window are not stored, if the problem says so.
  explicit CacheLayout(const Problem& problem, bool evicts = true);

  /// The shape of a cache with so many channels: its batch entries are pages or slots.
  [[nodiscard]] Shape shape(Index channels) const {
    return {entries_, problem_.kv_heads, rows_, channels};
  }

  /// The batch entry and the row of a sequence's key, which counts from the start of the sequence.
  [[nodiscard]] Position locate(Index sequence, Index key) const;

  /// The keys of a sequence that are in the cache before the call.
  [[nodiscard]] Range stored_keys(Index sequence) const;

  /// Adds the tensors that tell a kernel of this layout: the lengths, table, slots and padding.
  void describe(Inputs& operands) const;

 private:
  void assign_pages();
  void assign_slots();

  const Problem& problem_;
  bool evicts_;
  Index entries_;
  Index rows_;
  std::vector<Index> slots_;
  std::vector<Index> padding_;
  Tensor table_;  // (sequences, pages of a sequence)
};

/// How many of a sequence's first keys lie in the pages of the first sequence.
Index shared_keys(const Problem& problem, Index sequence);

}  // namespace attncheck
