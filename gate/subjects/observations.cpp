#include "gate/subjects/observations.hpp"

#include <fmt/core.h>

namespace attncheck {
namespace {

Check check_for(ptxemu::HazardKind kind) {
  switch (kind) {
    case ptxemu::HazardKind::race: return Check::race;
    case ptxemu::HazardKind::synchronisation: return Check::synchronisation;
    case ptxemu::HazardKind::uninitialised: return Check::uninitialised;
    default: return Check::memory;
  }
}

}  // namespace

void add_observations(const ptxemu::Observations& observations, std::string_view pass,
                      KernelResult& result) {
  for (const ptxemu::Hazard& hazard : observations.hazards) {
    Finding finding{check_for(hazard.kind), "", 0, fmt::format("{}{}", pass, hazard.message)};
    for (const ptxemu::Site& s : hazard.sites) {
      finding.sites.push_back(
          {s.action, s.kernel, s.block, s.thread, s.source, s.ptx_line, s.instruction});
    }
    (finding.check == Check::uninitialised ? result.garbage_reads : result.findings)
        .push_back(std::move(finding));
  }
  for (const auto& [kernel, c] : observations.kernels) {
    result.counts[kernel] +=
        {c.launches, c.instructions, c.sectors, c.fewest_sectors, c.bank_conflicts};
  }
}

}  // namespace attncheck
