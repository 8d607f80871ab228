#include "gradcheck/gradcheck.hpp"

#include <fmt/format.h>

#include "cases/worked.hpp"
#include "gate/cli/commands.hpp"

namespace attncheck::cli {

Status gradcheck(std::uint64_t seed) {
  fmt::print("Largest |central difference - analytic| in any gradient, over every split count\n\n");
  fmt::print("{:<15}{:>8}{:>12}{:>12}\n", "problem", "splits", "50-digit", "float64");
  bool all_passed = true;
  for (const SmallProblem& small : gradcheck_problems(seed)) {
    // One split more than there are keys, so that one is empty.
    const Index most_splits = small.problem.keys + 1;
    fmt::print("{:<15}{:>8}", small.name, fmt::format("1 to {}", most_splits));
    bool passed = true;
    for (const Precision precision : {Precision::digits50, Precision::float64}) {
      double worst = 0;
      for (Index splits = 1; splits <= most_splits; ++splits) {
        const GradientCheck check = check_gradients(small.problem, small.inputs, splits, precision);
        for (const Operand gradient : kGradients) worst = std::max(worst, check.error[gradient]);
        passed &= check.passed();
      }
      fmt::print("{:>12.1e}", worst);
    }
    fmt::print("{}\n", passed ? "" : "  FAIL");
    all_passed &= passed;
  }
  fmt::print("\n{}: the limits are {:g} in 50 digits and {:g} in float64\n",
             all_passed ? "PASS" : "FAIL", rule_for(Precision::digits50).tolerance,
             rule_for(Precision::float64).tolerance);
  return all_passed ? Status::pass : Status::fail;
}

}  // namespace attncheck::cli
