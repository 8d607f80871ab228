// A float32 kernel with FlashAttention-2's rounding points, which shares no arithmetic with the
// oracle. Its sums truncate, it scales late, and it rounds dK and dV for each query head.
#pragma once

#include "oracle/call_tensors.hpp"

namespace attncheck::test {

enum class Flaw : std::uint8_t { none, narrow_scores, narrow_accumulator, wrong_scale };

Outputs rounded_kernel(const Problem& problem, const Inputs& inputs, Flaw flaw = Flaw::none);

}  // namespace attncheck::test
