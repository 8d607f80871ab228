// The exponential of many numbers at once. Eigen fixes the width of its vectors when it is
// compiled; this uses AVX-512 if the processor has it, and gives the same bits if it has not.
#pragma once

#include <span>

#include "support/integers.hpp"

namespace attncheck {

/// Below this, exp() is under 1e-304, and is taken as 0.
inline constexpr double kLowestExponent = -700;

/// to = exp(x - shift) to an ulp, for differences up to 700. NaN stays NaN. `to` may be `x`.
void exponentiate(std::span<const double> x, double shift, double* to);

}  // namespace attncheck
