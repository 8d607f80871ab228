// The fast tier: float64 matrix products, with memory linear in the length. Results do not depend
// on the number of threads. Inputs must be finite, and already rounded to the kernel's type.
#pragma once

#include "oracle/problem.hpp"

namespace attncheck {

Outputs fast_attention(const Problem& problem, const Inputs& inputs,
                       Intermediates<double>* steps = nullptr);

struct Reference {
  Outputs values;
  /// How far a correct kernel may be from each value, under the `strict` profile.
  /// Infinite where no sound bound exists.
  Outputs bounds;
};

Reference bounded_attention(const Problem& problem, const Inputs& inputs);

}  // namespace attncheck
