// Lets blocks that run at once add to the same rows in a fixed order, so that the sums are the same
// on any number of threads. Each block follows the one before it along the keys.
#pragma once

#include <atomic>
#include <limits>
#include <vector>

#include "support/integers.hpp"

namespace attncheck {

class BlockOrder {
 public:
  static constexpr Index kEnd = std::numeric_limits<Index>::max();

  explicit BlockOrder(Index blocks) : passed_(blocks) {}

  /// Returns once the block before this one has passed the key.
  void wait(Index block, Index key) const {
    const std::atomic<Index>& before = passed_[block - 1];
    for (Index seen = before; seen < key; seen = before) before.wait(seen);
  }

  void pass(Index block, Index key) {
    passed_[block] = key;
    passed_[block].notify_one();
  }

 private:
  std::vector<std::atomic<Index>> passed_;
};

}  // namespace attncheck
