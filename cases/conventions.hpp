#pragma once

#include <numbers>

#include "oracle/problem.hpp"

namespace attncheck {

/// Choices on which correct kernels differ.
struct Conventions {
  bool lse_base_2 = false;
  double empty_row_lse = -HUGE_VAL;
  bool alibi_by_key = false;  // under a plain causal mask, LSE is larger by slope * diagonal
  bool clears_spare_rows = false;
  bool reads_padding = false;
  bool zeroed_outputs = false;

  /// What a natural logarithm is multiplied by.
  [[nodiscard]] double lse_unit() const { return lse_base_2 ? std::numbers::log2e : 1; }
};

/// The rows of an output that a kernel with these conventions must write.
Index judged_rows(const Problem& problem, Operand output, const Conventions& conventions);

/// Rewrites the oracle's LSE as a kernel with these conventions would give it.
void to_convention(const Problem& problem, const Conventions& conventions, Tensor& lse);

}  // namespace attncheck
