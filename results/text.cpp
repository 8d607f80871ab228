#include "results/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "results/coverage.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

// One fault fails hundreds of cases, and the first few tell the story.
constexpr Index kMostShown = 10;
// Likewise for the lines that one missing barrier makes race.
constexpr Index kMostHazardsShown = 3;

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(c));
  return result;
}

std::string percent(double share) {
  // A report that is read may hold any number, and stod() throws on one that underflows.
  const std::string rounded = fmt::format("{:.2g}", 100 * share);
  return share < 10 ? fmt::format("{:.3g}%", std::strtod(rounded.c_str(), nullptr)) : "over 1000%";
}

/// Says where the entries are that a long list leaves out.
std::string_view where_the_rest_are() {
  return wording() == Wording::flags ? "--verbose shows them" : "the report's `cases` has them";
}

std::string format_tensor(const TensorResult& t) {
  std::string text = fmt::format("  {:<4} {} elements, worst error {:.3f} of its bound",
                                 symbol_of(t.output), t.elements, t.worst_ratio);
  if (t.sight != Sight::sighted) {
    text += fmt::format(" ({})", name_of(t.sight));
  } else if (t.sighted_rows < t.nonzero_rows) {
    text += fmt::format(" (which is blind in {} of {} rows)", t.nonzero_rows - t.sighted_rows,
                        t.nonzero_rows);
  }
  if (t.models && t.models->models_rms_z > 0) {
    text += fmt::format("; RMS error {:.2f} times the model kernels'",
                        t.models->rms_z / t.models->models_rms_z);
  }
  if (t.nonzero_rows > 0) {
    text += fmt::format("\n       smallest error visible: {} of all elements, {} of one",
                        percent(t.resolution), percent(t.element_resolution));
  }
  return text + "\n";
}

std::string format_finding(const Finding& finding) {
  std::string text = finding.tensor.empty()
                         ? fmt::format("  {}\n", finding.message)
                         : fmt::format("  {:<4} {}\n", finding.tensor, finding.message);
  for (const Site& site : finding.sites) text += fmt::format("       {}\n", site.text());
  if (!finding.where.empty()) {
    text += fmt::format("       where: {}\n", fmt::join(finding.where, "; "));
  }
  return text;
}

std::string format_findings(const std::vector<Finding>& findings) {
  std::string text;
  std::map<Check, Index> with_sites;
  for (const Finding& finding : findings) {
    if (finding.sites.empty() || ++with_sites[finding.check] <= kMostHazardsShown) {
      text += format_finding(finding);
    }
  }
  for (const auto& [check, count] : with_sites) {
    if (count <= kMostHazardsShown) continue;
    text += fmt::format("  ... and {} more ({}), which report.json lists\n",
                        count - kMostHazardsShown, name_of(check));
  }
  return text;
}

std::string format_profile(Profile profile) {
  return fmt::format("under {}, which admits {}", spell("profile", name_of(profile)),
                     added_by(profile));
}

std::string format_diagnosis(const CaseResult& result) {
  const Diagnosis& diagnosis = result.diagnosis;
  std::string text;
  if (const std::string scope = result.scope(); !scope.empty()) {
    text += fmt::format("  wrong: {}\n", scope);
  }
  for (const Cause& cause : diagnosis.causes) {
    text += fmt::format("  {}: {}\n", &cause == diagnosis.causes.data() ? "likely cause" : "or",
                        cause.description);
    if (!cause.options.empty()) {
      text += fmt::format("    if that is meant, pass {}\n", cause.options);
    }
  }
  if (diagnosis.searched && diagnosis.causes.empty()) {
    text += "  cause not known: no explanation that was tried reproduces this output\n";
  }
  if (diagnosis.accepted_under) {
    text += fmt::format("  accepted {}\n", format_profile(*diagnosis.accepted_under));
  }
  if (!result.replay.empty()) text += fmt::format("  replay: {}\n", result.replay);
  if (const auto& shrunk = diagnosis.shrunk) {
    if (shrunk->id != result.id) text += fmt::format("  shrunk: {}\n", shrunk->replay);
    if (!shrunk->file.empty()) {
      text += fmt::format("  saved:  {}\n", shrunk->check.empty() ? shrunk->file : shrunk->check);
    }
  }
  return text;
}

/// The cases of one verdict that are printed. Those that were shrunk come first, since most is
/// known about them.
std::vector<const CaseResult*> cases_to_show(const Report& report, Verdict verdict, bool all) {
  std::vector<const CaseResult*> cases;
  for (const bool shrunk : {true, false}) {
    for (const CaseResult& result : report.cases) {
      if (result.verdict == verdict && result.diagnosis.shrunk.has_value() == shrunk &&
          (all || !(result.is_accepted() || (report.interrupted && result.is_not_run())))) {
        cases.push_back(&result);
      }
    }
  }
  return cases;
}

std::string format_cases(const Report& report, bool all) {
  all |= report.cases.size() <= 4;
  std::string text;
  for (const Verdict verdict :
       {Verdict::pass, Verdict::unsupported, Verdict::undecided, Verdict::fail}) {
    const std::vector<const CaseResult*> cases = cases_to_show(report, verdict, all);
    const Index shown = all ? std::ssize(cases) : std::min(std::ssize(cases), kMostShown);
    for (Index n = 0; n < shown; ++n) text += format_case(*cases[n]);
    if (shown < std::ssize(cases)) {
      text += fmt::format("... and {} more ({}); {}\n\n", std::ssize(cases) - shown,
                          name_of(verdict), where_the_rest_are());
    }
  }
  return text;
}

/// What the failures have in common.
std::string format_causes(const Report& report) {
  const auto suspects =
      std::ranges::count_if(report.cases, [](const CaseResult& c) { return c.is_suspect(); });
  if (suspects < 2) return {};
  std::string text;
  const auto causes = report.causes();
  for (const auto& [cause, count] :
       std::span(causes).first(std::min<std::size_t>(causes.size(), 3))) {
    text +=
        fmt::format("  {} of the {} are reproduced if {}.\n", count, suspects, cause.description);
  }
  if (const std::optional<Profile> profile = report.accepted_under()) {
    text += fmt::format("  All {} are accepted {}.\n", suspects, format_profile(*profile));
  }
  return text;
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
                        total(c.bank_conflicts), kernel);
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

std::string format_limits(const Report& report) {
  std::string text;
  for (const std::string& line : limits_of(report)) text += fmt::format("  {}\n", line);
  return text;
}

std::string format_baseline(const Baseline& baseline, bool all) {
  std::string text =
      fmt::format("\nBASELINE {}: {} regressed, {} known and no worse, {} fixed, against {}\n",
                  upper(name_of(baseline.verdict)), baseline.regressions.size(),
                  baseline.known.size(), baseline.fixed.size(), baseline.file);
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

std::string format_verdict(const CaseResult& result) {
  std::string text = fmt::format("{}  {}\n", upper(name_of(result.verdict)), result.id);
  text += format_findings(result.findings);
  if (result.verdict == Verdict::undecided) {
    text += fmt::format("  {}: {}\n", name_of(result.reason), result.detail);
  }
  if (result.verdict == Verdict::unsupported) text += fmt::format("  {}\n", result.detail);
  if (result.findings.empty()) {
    for (const TensorResult& tensor : result.tensors) text += format_tensor(tensor);
  }
  if (!result.sampled_rows.empty()) {
    text += fmt::format("  sampled: {} of {} query rows were judged\n", result.sampled_rows.size(),
                        result.problem.queries);
  }
  for (const Configuration& c : result.configurations) {
    text += fmt::format("  configuration {} of {}: {}\n", c.number, c.kernel, c.text);
  }
  for (const Finding& finding : result.accepted) text += "  accepted:\n" + format_finding(finding);
  for (const auto& [trait, why] : result.declined) {
    text += fmt::format("  note: {} declined, as {}\n", trait, why);
  }
  for (const std::string& caveat : result.caveats) text += fmt::format("  note: {}\n", caveat);
  for (const std::string& note : result.notes) text += fmt::format("  note: {}\n", note);
  return text;
}

}  // namespace

std::string format_opening(const Report& report) {
  return printable(format_check_heading(report) + format_verdict(report.cases.front()));
}

std::string format_case(const CaseResult& result) {
  return format_verdict(result) + (result.is_suspect() ? format_diagnosis(result) : "") + "\n";
}

std::string format_conclusion(const Report& report) {
  std::vector<std::string> counts;
  counts.reserve(kVerdicts.size());
  for (const Verdict verdict : kVerdicts) {
    counts.push_back(fmt::format("{} {}", report.count(verdict), name_of(verdict)));
  }
  const Verdict verdict = report.verdict();
  std::string text = fmt::format("{}: {}\n", upper(name_of(verdict)), fmt::join(counts, ", "));
  if (verdict == Verdict::undecided) {
    for (const std::string& why : report.missing_evidence()) text += fmt::format("  {}\n", why);
  } else if (report.interrupted) {
    text += "  the run was interrupted\n";
  }
  text += format_causes(report);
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
  text += format_probes(report) + format_conclusion(report) + format_limits(report);
  if (report.baseline) text += format_baseline(*report.baseline, all);
  return printable(text);
}

std::string command_line(const std::vector<std::string>& words, Profile profile) {
  std::string line = "attncheck";
  for (const std::string& word : words) line += fmt::format(" {}", shell_word(word));
  return profile == Profile::strict ? line : fmt::format("{} --profile {}", line, name_of(profile));
}

}  // namespace attncheck
