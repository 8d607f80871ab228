// The fast tier: float64 matrix products, with memory linear in the length. Results do not depend
// on the number of threads. Inputs must be finite, and already rounded to the kernel's type.
#pragma once

#include "oracle/call_tensors.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

Outputs fast_attention(const Problem& problem, const Inputs& inputs,
                       Intermediates<double>* steps = nullptr);

/// The part of dQ's bound that is there for the error of delta = rowsum(dO * O).
struct DeltaShare {
  Tensor dq_per_delta;  // what an error of 1 in a row's delta does to each element of dQ
  Tensor from_any_o;    // for each row, the error that the bound allows
  Tensor from_wide_o;   // and the error of a delta that did not come from the rounded O
};

struct Reference {
  Outputs values;
  /// How far a correct kernel may be from each value. Infinite where no sound bound exists.
  Outputs bounds;
  /// The standard deviation of its error, if its roundings are independent. Only on request.
  Outputs deviations;
  DeltaShare delta;
};

enum class Deviations : std::uint8_t { skip, compute };

Reference bounded_attention(const Problem& problem, const Inputs& inputs,
                            Profile profile = Profile::strict,
                            Deviations deviations = Deviations::skip);

}  // namespace attncheck
