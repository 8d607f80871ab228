#include "results/acceptance.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "support/errors.hpp"
#include "support/names.hpp"

namespace attncheck {
namespace {

// Only these findings have source lines.
constexpr std::array kKinds{Check::memory, Check::uninitialised, Check::race,
                            Check::synchronisation};

struct Rule {
  Check kind;
  std::string line;  // as a site gives it: "mine.cu:42"
};

Rule parse(std::string_view rule) {
  const std::size_t first = rule.find(':');
  const std::size_t last = rule.rfind(':');
  if (first == std::string_view::npos || last <= first + 1 || last + 1 == rule.size() ||
      rule.find_first_not_of("0123456789", last + 1) != std::string_view::npos) {
    throw InputError("a finding is accepted as KIND:FILE:LINE, such as race:mine.cu:42, not '{}'",
                     rule);
  }
  return {choose("the kind of an accepted finding", rule.substr(0, first), kKinds),
          std::filesystem::path(rule.substr(first + 1)).filename()};
}

}  // namespace

void validate_acceptance(std::string_view rule) {
  parse(rule);
}

bool accepts(std::string_view rule, const Finding& finding) {
  const Rule parsed = parse(rule);
  // An inlined function has its own line and those of its callers, with " < " between them.
  const auto is_on_line = [&](const Site& site) {
    return fmt::format("< {} <", site.source).find(fmt::format("< {} <", parsed.line)) !=
           std::string::npos;
  };
  return finding.check == parsed.kind && std::ranges::any_of(finding.sites, is_on_line);
}

void set_aside(const std::vector<std::string>& rules, std::vector<Finding>& findings,
               std::vector<Finding>& accepted) {
  std::erase_if(findings, [&](const Finding& finding) {
    const auto matches = [&](const std::string& rule) { return accepts(rule, finding); };
    if (std::ranges::none_of(rules, matches)) return false;
    const auto is_same = [&](const Finding& other) {
      return other.check == finding.check &&
             std::ranges::equal(other.sites, finding.sites, {}, &Site::source, &Site::source);
    };
    if (std::ranges::none_of(accepted, is_same)) accepted.push_back(finding);
    return true;
  });
}

}  // namespace attncheck
