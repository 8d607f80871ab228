#include "gate/tools/audit/host.hpp"

#include "gate/run/run.hpp"
#include "gate/subjects/model_subject.hpp"
#include "gate/tools/audit/topics.hpp"
#include "results/failure_groups.hpp"
#include "support/in_turns.hpp"

namespace attncheck {
namespace {

constexpr std::size_t kMostDiagnosed = 10;

/// The first of each family, then the second, and so on, of those that one kernel takes.
std::vector<Case> spread(std::vector<Case> failing, const Capabilities& subject) {
  std::erase_if(failing, [&](const Case& c) { return why_unsupported(c, subject).has_value(); });
  failing = in_turns(std::move(failing), &Case::family);
  failing.resize(std::min(failing.size(), kMostDiagnosed));
  return failing;
}

}  // namespace

bool fails_with(Fault fault, const Case& c, std::uint64_t seed) {
  ModelSubject subject(host(fault), model_capabilities(c.problem));
  return JudgedCase(make_test_case(c, seed), subject, {.seed = seed}).result.verdict ==
         Verdict::fail;
}

DiagnosisAudit audit_diagnosis(Fault fault, const Conditions& path, std::vector<Case> failing,
                               std::uint64_t seed) {
  if (failing.empty()) return {};
  const Capabilities declared = model_capabilities(failing.front().problem);
  Report report;
  carry_out({.open = [&] { return std::make_unique<ModelSubject>(host(fault), declared, path); },
             .select =
                 [&](const Capabilities&) {
                   return make_test_cases(spread(std::move(failing), declared), seed);
                 },
             .options = {{.seed = seed}, 1}},
            report);

  DiagnosisAudit audit{.diagnosed = report.suspects()};
  for (const CaseResult& result : report.cases) {
    const std::vector<Cause>& causes = result.diagnosis.causes;
    const bool right = std::ranges::count(causes, info_of(fault).name, &Cause::name) > 0;
    audit.right_causes += Index(right);
    audit.wrong_causes += Index(!right && !causes.empty());
  }
  const auto causes = report.causes();
  if (causes.size() == 1 || (causes.size() > 1 && causes[0].second > causes[1].second)) {
    audit.top_cause = causes.front().first.name;
  }
  if (const std::vector<FailureGroup> groups = failure_groups(report); !groups.empty()) {
    audit.trigger = groups.front().front()->diagnosis.trigger.value_or(audit.trigger);
  }
  return audit;
}

}  // namespace attncheck
