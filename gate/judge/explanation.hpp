// A fault that might be behind a wrong output.
#pragma once

#include "gate/model/model.hpp"
#include "results/report.hpp"

namespace attncheck {

struct Explanation {
  Model model;
  /// The pass that has the fault. The backward pass alone starts from the kernel's own O and LSE.
  Passes pass = Passes::forward;

  bool operator==(const Explanation&) const = default;
};

/// Every fault that can be in this pass, at each tiling that would change its effect. `splits` is
/// the kernel's count, or 0 if that is not known.
std::vector<Explanation> candidates(const Problem& problem, Passes pass, Index splits);

/// One for each fault, in the same order. None if so many fit that the output tells nothing.
std::vector<Cause> causes_of(const std::vector<Explanation>& explanations, const Problem& problem,
                             const Conventions& conventions);

/// A fault that a finding shows by itself, as a cause.
Cause cause_of(Fault fault);

}  // namespace attncheck
