#pragma once

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// Says what is special about the inputs, if many different faults would give the same outputs on
/// them: "the rows of V are all the same".
std::optional<std::string> why_degenerate(const Problem& problem, const Inputs& inputs);

}  // namespace attncheck
