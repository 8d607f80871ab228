// The model kernel that the audit writes its faults into, and the diagnosis of its failures.
#pragma once

#include "cases/conditions.hpp"
#include "gate/model/model.hpp"
#include "results/audit.hpp"

namespace attncheck {

/// It does not round as the diagnosis's models do, so those cannot match it bit for bit.
inline Model host(Fault fault) {
  return {{.rows = 128, .last_to_first = true, .base_2 = true, .truncating_sums = true}, fault};
}

/// Whether the host fails a case, with the fault in it.
bool fails_with(Fault fault, const Case& c, std::uint64_t seed);

/// Takes ten of the cases that fail, from as many families as there are, through the run that a
/// user's kernel gets. The fault is confined to `path`.
DiagnosisAudit audit_diagnosis(Fault fault, const Conditions& path, std::vector<Case> failing,
                               std::uint64_t seed);

}  // namespace attncheck
