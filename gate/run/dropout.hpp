// Finds out which weights a kernel's dropout keeps. With Q = 0 every visible key has the same
// weight, and with a one-hot V each channel of O is the weight of one key. So O is 0 where that was
// dropped.
#pragma once

#include <functional>

#include "gate/subjects/subject.hpp"

namespace attncheck {

/// Calls the kernel on these inputs, with the case's seed or else with another.
using CallWith = std::function<KernelResult(const Inputs&, bool other_seed)>;

struct RecoveredMask {
  Tensor keep;
  bool ignores_seed = false;  // another seed gave the same mask, which chance cannot explain
  std::optional<KernelResult> obstacle;  // the call that gave no mask, if one did not
};

/// It takes a call for each Dv keys, and two more to see that the seed decides the mask.
RecoveredMask recover_keep_mask(const Problem& problem, Inputs inputs, const CallWith& call);

}  // namespace attncheck
