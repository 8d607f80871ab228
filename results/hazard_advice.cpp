#include "results/hazard_advice.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "results/acceptance.hpp"

namespace attncheck {
namespace {

// A kernel that needs more rules than this has a fault to fix.
constexpr std::size_t kMostRules = 8;

bool may_work(const Finding& finding) {
  return !promise_about(finding).empty();
}

/// The source lines of a site, the outermost caller first.
std::vector<std::string> lines_of(const Site& site) {
  std::vector<std::string> lines;
  std::istringstream words(site.source);
  for (std::string word; std::getline(words, word, '<');) {
    const std::size_t first = word.find_first_not_of(' ');
    if (first == std::string::npos) continue;
    lines.insert(lines.begin(), word.substr(first, word.find_last_not_of(' ') + 1 - first));
  }
  return lines;
}

/// A rule for each of a finding's two sites. A line further out is a caller of both, and one
/// further in may be a helper that the whole kernel uses.
std::vector<std::string> rules_for(const Finding& finding) {
  if (finding.sites.size() != 2) return {};
  const std::array lines{lines_of(finding.sites[0]), lines_of(finding.sites[1])};
  const std::size_t shared = std::ranges::mismatch(lines[0], lines[1]).in1 - lines[0].begin();
  std::vector<std::string> rules;
  for (const std::vector<std::string>& own : lines) {
    if (own.empty()) continue;
    rules.push_back(
        fmt::format("{}:{}", name_of(finding.check), own[std::min(shared, own.size() - 1)]));
  }
  return rules;
}

/// The rule that accepts a finding and the most like it, but none of another kind.
std::optional<std::string> best_rule(const Finding& finding, const std::vector<Finding>& all) {
  std::optional<std::string> best;
  Index most = 0;
  for (const std::string& rule : rules_for(finding)) {
    const auto is_accepted = [&](const Finding& other) { return accepts(rule, other); };
    const auto is_hidden = [&](const Finding& other) {
      return is_accepted(other) && !may_work(other);
    };
    const Index count = std::ranges::count_if(all, is_accepted);
    if (count <= most || std::ranges::any_of(all, is_hidden)) continue;
    best = rule;
    most = count;
  }
  return best;
}

}  // namespace

std::string_view promise_about(const Finding& finding) {
  if (finding.message.ends_with("others wait at another")) {
    return "PTX leaves this undefined unless all threads of the block run the same "
           "__syncthreads(). Whole warps may meet from different lines at `barrier.sync` without "
           ".aligned";
  }
  if (finding.message.ends_with("with no __syncwarp between them")) {
    return "since Volta, CUDA does not promise that the lanes of a warp run in step, or see each "
           "other's stores, without __syncwarp()";
  }
  return {};
}

std::string acceptance_advice(const Report& report) {
  Index cases = 0;
  std::vector<Finding> all;
  for (const CaseResult& result : report.cases) {
    cases += Index(std::ranges::any_of(result.findings, may_work));
    std::ranges::copy_if(result.findings, std::back_inserter(all),
                         [](const Finding& finding) { return !finding.sites.empty(); });
  }
  std::vector<std::string> rules;
  for (const Finding& finding : all) {
    const auto is_covered = [&](const std::string& rule) { return accepts(rule, finding); };
    if (!may_work(finding) || std::ranges::any_of(rules, is_covered)) continue;
    if (const auto rule = best_rule(finding, all)) rules.push_back(*rule);
  }
  if (rules.empty() || rules.size() > kMostRules) return {};
  return fmt::format(
      "In {} of the failures, the kernel relies on what CUDA does not promise. To see whatever "
      "else "
      "there is, set that aside with --accept {}",
      cases, fmt::join(rules, " --accept "));
}

}  // namespace attncheck
