// Finds the one key whose weight is wrong, if a single key accounts for a kernel's errors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// For O and dQ: names the key along whose V or K the errors of most wrong rows point.
std::optional<std::string> blamed_key(const std::vector<Position>& wrong_rows, const Problem& p,
                                      const Inputs& inputs, Operand output, const Tensor& truth,
                                      const Tensor& got);

}  // namespace attncheck
