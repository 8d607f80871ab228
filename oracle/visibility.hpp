#pragma once

#include <cstdint>

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// One column: 1 or 0 for each row of a tensor.
using RowFlags = BasicTensor<std::uint8_t>;

struct Usage {
  RowFlags queries;  // that see at least one key
  RowFlags keys;     // that at least one query sees, of any head in their group
};

/// Finds the rows that take part in a problem. Of the inputs, only the bias is read.
Usage find_usage(const Problem& problem, const Inputs& inputs);

}  // namespace attncheck
