// Central differences against the oracle's analytic gradients.
//
// The objective is sum(dO * O), whose gradients are dQ, dK, dV, dBias and dSinks. O is computed
// through the split-K merge, so the differences share neither softmax nor backward formulas with
// what they check.
#pragma once

#include <cstdint>
#include <string_view>

#include "oracle/call_tensors.hpp"

namespace attncheck {

enum class Precision : std::uint8_t { digits50, float64 };

std::string_view name_of(Precision precision);

struct DifferenceRule {
  double step;
  double tolerance;  // absolute, for inputs of about 1
};

/// A difference errs by about step^2 + epsilon / step, so each step is near epsilon^(1/3).
inline DifferenceRule rule_for(Precision precision) {
  return precision == Precision::digits50 ? DifferenceRule{1e-16, 1e-25}
                                          : DifferenceRule{1e-6, 1e-7};
}

struct GradientCheck {
  Outputs differences;  // the gradients
  /// The largest |difference - analytic| of each gradient, before either is rounded to float64.
  PerOperand<double> error;
  double tolerance = 0;

  [[nodiscard]] bool passed() const {
    return std::ranges::all_of(kGradients, [&](Operand g) { return error[g] <= tolerance; });
  }
};

/// Checks the oracle's own gradients. In 50 digits the analytic gradients are the exact tier's; in
/// float64, the fast tier's. `inputs` must have dO. It takes two forward passes for each element of
/// a gradient.
GradientCheck check_gradients(const Problem& problem, const Inputs& inputs, Index splits,
                              Precision precision);

/// Checks gradients that come from anywhere else, in float64.
GradientCheck check_gradients(const Problem& problem, const Inputs& inputs, Index splits,
                              const Outputs& claimed);

}  // namespace attncheck
