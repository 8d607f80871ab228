// What the oracle and the model kernels make of a file that is read in slices. All of it is as
// small as O, so the judge then sees the problem whole, and finds what it would have without
// slices.
#pragma once

#include "cases/files/slices.hpp"
#include "oracle/fast.hpp"
#include "oracle/value_range.hpp"

namespace attncheck {

/// All that the judge needs K and V for.
struct Solution {
  Reference reference;  // with deviations
  ValueRange range;
  std::vector<Outputs> models;  // the outputs of each of compared_models()
};

Solution solve(const Slices& slices, Profile profile);

/// The true values of a file, whether or not it is read in slices. With a profile, the bounds too.
Reference reference_for(const ProblemFile& file, std::optional<Profile> profile);

}  // namespace attncheck
