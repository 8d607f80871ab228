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

OnInputs<Index> Audit::caught_by(std::size_t rule, std::optional<DType> type) const {
  const auto counts = [&](const std::set<DType>& in) {
    return type ? in.contains(*type) : !in.empty();
  };
  OnInputs<Index> caught;
  for (const FaultAudit& fault : faults) {
    caught.suite += Index(counts(fault.caught.at(rule).suite));
    caught.own += Index(counts(fault.caught.at(rule).own));
  }
  return caught;
}

Index Audit::rightly_diagnosed() const {
  return std::ranges::count_if(faults, [](const FaultAudit& f) { return f.top_cause == f.name; });
}

}  // namespace attncheck
