// Some of a problem's query rows, as a problem of their own. O, LSE and dQ of a row depend on no
// other row; the other gradients depend on all of them.
#pragma once

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// The problem of these rows alone. They must be in rising order, and none may be spare.
Problem sample_of(const Problem& whole, const std::vector<Index>& rows);

/// The sampled rows of a tensor whose rows are the whole problem's queries.
Tensor sample_of(const Tensor& whole, const Problem& sample);
Inputs sample_of(Inputs whole, const Problem& sample);

}  // namespace attncheck
