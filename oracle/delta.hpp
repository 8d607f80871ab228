#pragma once

#include "oracle/fast.hpp"

namespace attncheck {

/// The bound of dQ for a backward pass that was given this O. The error that O puts into delta is
/// then known, and need not be taken at its worst.
Tensor dq_bound_given(const Tensor& o, const Tensor& d_o, DType type, const Reference& reference);

}  // namespace attncheck
