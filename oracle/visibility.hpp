#pragma once

#include <cstdint>

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// One column: 1 or 0 for each row of a tensor.
using RowFlags = BasicTensor<std::uint8_t>;

struct Usage {
  RowFlags queries;             // that see at least one key
  RowFlags keys;                // that at least one query sees, of any head in their group
  PerOperand<RowFlags> others;  // for an output whose rows are neither; absent for the rest

  /// The rows of an output that take part. The others are exactly those of a row with no key.
  [[nodiscard]] const RowFlags& of(Operand output) const {
    if (others[output]) return others[output];
    return is_key_side(output) ? keys : queries;
  }
};

/// Finds the rows that take part in a problem. Of the inputs, only the mask, the bias and the
/// sinks are read.
Usage find_usage(const Problem& problem, const Inputs& inputs);

}  // namespace attncheck
