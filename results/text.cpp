#include "results/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "results/case_text.hpp"
#include "results/coverage.hpp"
#include "results/failure_groups.hpp"
#include "results/hazard_advice.hpp"
#include "results/kernel_names.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

// Of the entries of a list.
constexpr Index kMostShown = 10;

/// Says where the entries are that a long list leaves out.
std::string_view where_the_rest_are() {
  return wording() == Wording::flags ? "--verbose shows them" : "the report's `cases` has them";
}

/// The cases that stand for a group: the first, and the first with each other cause.
std::vector<const CaseResult*> examples_of(const FailureGroup& group) {
  constexpr std::size_t kMostExamples = 3;
  std::vector<const CaseResult*> examples;
  std::set<std::string> causes;
  for (const CaseResult* result : group) {
    bool is_other = !result->diagnosis.causes.empty();
    for (const Cause& cause : result->diagnosis.causes) {
      is_other &= causes.insert(cause.name).second;
    }
    // Where no trigger was looked for, the cases may have nothing in common.
    const bool is_ungrouped = trigger_text(result->diagnosis).empty();
    if (is_ungrouped || examples.empty() || is_other) examples.push_back(result);
    if (examples.size() == kMostExamples) break;
  }
  return examples;
}

std::string format_failures(const Report& report, ShownFindings& shown) {
  std::string text;
  Index left = report.suspects();
  const std::vector<FailureGroup> groups = failure_groups(report);
  for (const FailureGroup& group :
       std::span(groups).first(std::min(std::ssize(groups), kMostShown))) {
    const std::vector<const CaseResult*> examples = examples_of(group);
    for (const CaseResult* result : examples) text += format_case(*result, shown);
    left -= std::ssize(group);
    if (examples.size() == group.size()) continue;
    text += fmt::format("... and {} more that fail in the same way; {}\n\n",
                        group.size() - examples.size(), where_the_rest_are());
  }
  if (left > 0) text += fmt::format("... and {} more (fail); {}\n\n", left, where_the_rest_are());
  return text;
}

std::string format_cases(const Report& report, bool all) {
  all |= report.cases.size() <= 4;
  const auto is_listed = [&](const CaseResult& c) {
    return all || !(c.is_suspect() || c.is_accepted() || (report.interrupted && c.is_not_run()));
  };
  std::string text;
  ShownFindings shown;
  for (const Verdict verdict :
       {Verdict::pass, Verdict::unsupported, Verdict::undecided, Verdict::fail}) {
    Index count = 0;
    for (const CaseResult& result : report.cases) {
      if (result.verdict != verdict || !is_listed(result)) continue;
      if (++count <= kMostShown || all) text += format_case(result, shown);
    }
    if (count > kMostShown && !all) {
      text += fmt::format("... and {} more ({}); {}\n\n", count - kMostShown, name_of(verdict),
                          where_the_rest_are());
    }
  }
  return all ? text : text + format_failures(report, shown);
}

std::string indented(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += fmt::format("  {}\n", line);
  return text;
}

/// A few cases say little about what never runs, so this is only for a whole suite.
std::string format_code(const Report& report, bool all) {
  const std::vector<std::string> lines = summarise(report.code, all);
  if (lines.empty() || !(all || report.whole_suite)) return {};
  return fmt::format("{}\n\n", fmt::join(lines, "\n  "));
}

std::string format_search(const Report& report) {
  if (!report.search) return {};
  const auto [seconds, cases, with_new_code] = *report.search;
  return fmt::format("A search of {:g} s ran {} more cases{}.\n\n", seconds, cases,
                     report.code.kernels.empty()
                         ? ""
                         : fmt::format(", of which {} reached new code", with_new_code));
}

std::string format_families(const Report& report) {
  struct Tally {
    std::map<Verdict, Index> counts;
    double worst = 0;
  };
  std::map<std::string, Tally> families;
  for (const CaseResult& result : report.cases) {
    Tally& tally = families[result.lost_property ? "(other)" : result.family];
    ++tally.counts[result.verdict];
    tally.worst = std::max(tally.worst, result.worst_ratio());
  }
  std::string text = "family         pass  fail  undecided  worst error/bound\n";
  for (auto& [name, tally] : families) {
    text += fmt::format("{:<13}{:>6}{:>6}{:>11}{:>19.3g}\n", name, tally.counts[Verdict::pass],
                        tally.counts[Verdict::fail], tally.counts[Verdict::undecided], tally.worst);
  }
  return text + "\n";
}

std::string format_counts(const Counts& counts) {
  if (counts.empty()) return {};
  std::string text = "warp instructions        mma  sectors/fewest  bank conflicts  kernel\n";
  for (const auto& [kernel, c] : counts) {
    const auto mma = c.instructions.find("mma");
    text += fmt::format("{:>17}{:>11}{:>16.2f}{:>16}  {}\n", total(c.instructions),
                        mma == c.instructions.end() ? 0 : mma->second,
                        c.sectors == 0 ? 1 : double(c.sectors) / double(c.fewest_sectors),
                        total(c.bank_conflicts), short_name(kernel));
  }
  return text + "\n";
}

std::string format_probes(const Report& report) {
  if (report.probes.empty()) return {};
  std::string text = "Outside its declaration, and no part of the verdict:\n";
  for (const Probe& probe : report.probes) {
    const bool is_plain =
        probe.outcome == ProbeOutcome::right || probe.outcome == ProbeOutcome::silently_wrong;
    text += fmt::format("  {}: {}{}\n", probe.what, name_of(probe.outcome),
                        is_plain ? "" : fmt::format(" ({})", probe.detail));
  }
  return text + "\n";
}

std::string format_baseline(const Baseline& baseline, bool all) {
  std::string text =
      fmt::format("\nBASELINE {}: {} regressed, {} known and no worse, {} fixed, against {}\n",
                  in_capitals(baseline.verdict), baseline.regressions.size(), baseline.known.size(),
                  baseline.fixed.size(), baseline.file);
  const Index count = std::ssize(baseline.regressions);
  const Index shown = all ? count : std::min(count, kMostShown);
  for (const auto& [id, message] : std::span(baseline.regressions).first(shown)) {
    text += fmt::format("  {}{}{}\n", id, id.empty() ? "" : ": ", message);
  }
  if (shown < count) {
    text += fmt::format("  ... and {} more; {}\n", count - shown, where_the_rest_are());
  }
  if (baseline.verdict == Verdict::undecided) {
    for (const std::string& why : baseline.missing_evidence) text += fmt::format("  {}\n", why);
  }
  return text;
}

std::string format_check_heading(const Report& report) {
  return fmt::format("{}; profile {}\n\n", report.subject, name_of(report.profile));
}

}  // namespace

std::string format_opening(const Report& report) {
  ShownFindings shown;
  return printable(format_check_heading(report) + format_verdict(report.cases.front(), shown));
}

std::vector<std::string> failure_summary(const Report& report) {
  constexpr std::size_t kMostOfAKind = 5;
  const Index suspects = report.suspects();
  if (suspects < 2) return {};
  const auto share = [&](Index count) {
    return count == suspects ? fmt::format("All {}", count)
                             : fmt::format("{} of the {}", count, suspects);
  };
  std::vector<std::string> lines;
  for (const FailureGroup& group : failure_groups(report)) {
    const std::string trigger = trigger_text(group.front()->diagnosis);
    if (trigger.empty() || lines.size() == kMostOfAKind) continue;
    lines.push_back(fmt::format("{}: {}.", share(std::ssize(group)), trigger));
  }
  const auto causes = report.causes();
  for (const auto& [cause, count] :
       std::span(causes).first(std::min<std::size_t>(causes.size(), 3))) {
    lines.push_back(
        fmt::format("{} of the {} are reproduced if {}.", count, suspects, cause.description));
  }
  if (const auto advice = report.profile_advice()) {
    lines.push_back(fmt::format("{} are accepted {}.", share(advice->accepted),
                                format_profile(advice->profile, advice->roundings)));
  }
  return lines;
}

std::string format_conclusion(const Report& report) {
  std::vector<std::string> counts;
  counts.reserve(kVerdicts.size());
  for (const Verdict verdict : kVerdicts) {
    counts.push_back(fmt::format("{} {}", report.count(verdict), name_of(verdict)));
  }
  const Verdict verdict = report.verdict();
  std::string text = fmt::format("{}: {}\n", in_capitals(verdict), fmt::join(counts, ", "));
  if (verdict == Verdict::undecided) {
    for (const std::string& why : report.missing_evidence()) text += fmt::format("  {}\n", why);
  } else if (report.interrupted) {
    text += "  the run was interrupted\n";
  }
  text += indented(failure_summary(report));
  if (const std::string advice = acceptance_advice(report); !advice.empty()) {
    text += indented({advice});
  }
  if (verdict == Verdict::pass && report.count(Verdict::undecided) > 0) {
    text += "  The undecided cases are marked as beyond any bound; their structure was checked.\n";
  }
  if (const Index declined = report.count(Verdict::unsupported);
      declined > 0 && verdict == Verdict::pass) {
    text += fmt::format("  The function declined {} of the cases, and they were not checked.\n",
                        declined);
  }
  return text;
}

std::string format_report(const Report& report, bool all) {
  std::string text;
  if (report.obstacle.empty() && report.command != "check") {
    text = fmt::format("{} on {}; {}profile {}, seed {}\n\n", report.subject, report.device.name,
                       report.suite.empty() ? "" : fmt::format("suite {}, ", report.suite),
                       name_of(report.profile), report.seed);
  }
  if (report.command == "check") text = format_check_heading(report);
  text += format_cases(report, all);
  if (report.cases.size() > 4) text += format_families(report);
  if (all || report.cases.size() == 1) text += format_counts(report.counts());
  text += format_search(report) + format_code(report, all);
  text += format_probes(report) + format_conclusion(report) + indented(limits_of(report));
  if (report.baseline) text += format_baseline(*report.baseline, all);
  return printable(text);
}

std::string command_line(const std::vector<std::string>& words, Profile profile) {
  std::string line = "attncheck";
  for (const std::string& word : words) line += fmt::format(" {}", shell_word(word));
  return profile == Profile::strict ? line : fmt::format("{} --profile {}", line, name_of(profile));
}

}  // namespace attncheck
