// What is known beforehand about how much the checks can see of a case.
#pragma once

#include "oracle/operands.hpp"

namespace attncheck {

struct Expectation {
  PerOperand<bool> may_be_blind;
  bool may_lack_bound = false;
  bool may_be_all_zero = false;        // chance may hide or drop every weight
  bool independent_roundings = false;  // so the statistical test applies
  bool needs_models = false;  // the bound is so wide that the error is set beside correct kernels'
};

}  // namespace attncheck
