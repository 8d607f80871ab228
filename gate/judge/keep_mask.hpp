// Tests whether the keep mask that a kernel drew for dropout is as random as it should be.
#pragma once

#include "gate/model/faults.hpp"
#include "oracle/call_tensors.hpp"
#include "results/report.hpp"

namespace attncheck {

struct KeepMaskFault {
  Fault fault;
  Finding finding;
};

/// Whether the keep mask drops the weight of any visible key.
bool drops_any(const Problem& problem, const Inputs& inputs);

/// The first of these that is wrong: the rate, of the whole mask and of each head; and the
/// independence of heads, sequences, rows and keys. Only the visible part of the mask counts.
std::optional<KeepMaskFault> test_keep_mask(const Problem& problem, const Inputs& inputs);

}  // namespace attncheck
