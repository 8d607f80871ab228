// Measures the verdict, and other rules, on model kernels with and without faults.
#pragma once

#include "cases/families.hpp"
#include "gate/tools/audit/rules.hpp"
#include "support/progress.hpp"

namespace attncheck {

struct AuditOptions {
  Suite suite = Suite::ci;
  std::uint64_t seed = 0;
  /// Further seeds are taken until correct kernels have had this many runs on dense attention, and
  /// a tenth as many with each feature.
  Index runs = 0;
  std::optional<DType> dtype;
  std::optional<Tolerance> tolerance;  // the user's
  Progress progress;
};

/// The result does not depend on the number of threads.
Audit run_audit(const AuditOptions& options);

}  // namespace attncheck
