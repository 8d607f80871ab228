// Other readings of a user's tensors. The layout, the type, the meaning of the mask, the causal
// mask, the scale and the conventions of LSE are tried together, since a dump from another library
// often differs in several.
#pragma once

#include "gate/run/saved_case.hpp"

namespace attncheck {

struct PassingReading {
  Cause cause;
  bool changes_tensors = false;  // their layout, type or mask, and not just the options
};

/// The first reading, other than the check's own, under which the outputs pass.
std::optional<PassingReading> find_passing_reading(Arrays arrays, const SavedOutputsCheck& check);

}  // namespace attncheck
