#include "results/failure_groups.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace attncheck {

bool is_forward_wrong(const CaseResult& result) {
  return result.is_suspect(Operand::o) || result.is_suspect(Operand::lse);
}

std::string way_of_failing(const CaseResult& result) {
  const Finding first = result.findings.empty() ? Finding{Check::models} : result.findings.front();
  const bool numeric =
      is_about_rounding(first.check) || first.check == Check::finite || first.check == Check::zero;
  const bool forward =
      numeric ? is_forward_wrong(result) : !first.message.starts_with("backward pass");
  // The type of the exception, if a Python function raised one.
  const std::string exception = first.message.starts_with("it raised ")
                                    ? first.message.substr(0, first.message.find(':'))
                                    : "";
  return fmt::format("{} {} {}", name_of(numeric ? Check::bound : first.check), forward, exception);
}

std::string trigger_text(const Diagnosis& diagnosis) {
  if (diagnosis.depends_on_earlier_calls) {
    return "the result depends on earlier calls, so a replay may pass; look for a plan, a cache or "
           "a buffer that outlives a call";
  }
  if (!diagnosis.trigger) return {};
  std::vector<std::string> conditions = *diagnosis.trigger;
  if (conditions.empty()) return "fails with no particular shape, feature or pattern";
  if (conditions.size() > 1) conditions.back().insert(0, "and ");
  return fmt::format("fails only with {}", fmt::join(conditions, ", "));
}

std::vector<FailureGroup> failure_groups(const Report& report) {
  std::map<std::pair<std::string, std::string>, std::size_t> numbers;
  std::vector<FailureGroup> groups;
  for (const CaseResult& result : report.cases) {
    if (!result.is_suspect()) continue;
    const auto [entry, is_new] = numbers.try_emplace(
        {trigger_text(result.diagnosis), way_of_failing(result)}, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(&result);
  }
  // Ties keep the order of the report, which is that of the addresses.
  for (FailureGroup& group : groups) {
    std::ranges::sort(group, {}, [](const CaseResult* c) {
      return std::tuple(c->verdict != Verdict::fail, !c->diagnosis.shrunk,
                        c->diagnosis.causes.empty(), c);
    });
  }
  std::ranges::sort(groups, {},
                    [](const FailureGroup& g) { return std::pair(-std::ssize(g), g[0]); });
  return groups;
}

}  // namespace attncheck
