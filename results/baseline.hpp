// Compares a run with an earlier one, after a change of kernel, compiler or device.
#pragma once

#include "results/report.hpp"

namespace attncheck {

/// Throws InputError if `then` cannot be the baseline of `now`, of which only the seed and the
/// shard need be known yet.
void check_comparable(const Report& then, const Report& now);

/// Its `file` is left for the caller.
Baseline compare_with_baseline(const Report& then, const Report& now);

}  // namespace attncheck
