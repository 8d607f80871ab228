#pragma once

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// The most query-key-channel triples that the exact tier takes: minutes of work.
inline constexpr double kMaxExactWork = 0x1p28;

/// The textbook formulas in 50 digits, rounded once to float64.
/// Throws InputError above kMaxExactWork.
Outputs exact_attention(const Problem& problem, const Inputs& inputs,
                        Intermediates<double>* steps = nullptr);

}  // namespace attncheck
