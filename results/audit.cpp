#include "results/audit.hpp"

namespace attncheck {

Alarms Audit::false_alarms() const {
  Alarms total;
  for (const VariantAudit& variant : variants) {
    total.runs += variant.alarms.runs;
    total.failed += variant.alarms.failed;
  }
  return total;
}

OnInputs<Index> Audit::caught_by(std::size_t rule, std::optional<std::size_t> topic) const {
  OnInputs<Index> caught;
  for (const FaultAudit& fault : faults) {
    if (topic && fault.topic != *topic) continue;
    caught.suite += Index(!fault.caught.at(rule).suite.empty());
    caught.own += Index(!fault.caught.at(rule).own.empty());
  }
  return caught;
}

Index Audit::rightly_diagnosed(DiagnosisAudit FaultAudit::* which) const {
  return std::ranges::count_if(faults,
                               [&](const FaultAudit& f) { return (f.*which).top_cause == f.name; });
}

}  // namespace attncheck
