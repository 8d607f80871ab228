#include "results/case_text.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>

#include "results/failure_groups.hpp"
#include "results/hazard_advice.hpp"
#include "results/kernel_names.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

// One missing barrier makes many lines race, and the first few tell the story.
constexpr Index kMostHazardsShown = 3;

std::string percent(double share) {
  // A report that is read may hold any number, and stod() throws on one that underflows.
  const std::string rounded = fmt::format("{:.2g}", 100 * share);
  return share < 10 ? fmt::format("{:.3g}%", std::strtod(rounded.c_str(), nullptr)) : "over 1000%";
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
  if (const std::string_view promise = promise_about(finding); !promise.empty()) {
    text += fmt::format("       it may work on a GPU, but {}\n", promise);
  }
  if (!finding.where.empty()) {
    text += fmt::format("       where: {}\n", fmt::join(finding.where, "; "));
  }
  return text;
}

/// Where in the source the sanitizer found it, whichever side of a race came first.
std::string place_of(const Finding& finding) {
  std::multiset<std::string> lines;
  for (const Site& site : finding.sites) {
    lines.insert(site.source.empty() ? fmt::format("PTX line {}", site.ptx_line) : site.source);
  }
  return fmt::format("{} at {}", name_of(finding.check), fmt::join(lines, " and "));
}

std::string format_findings(const std::vector<Finding>& findings, ShownFindings& shown) {
  std::string text;
  std::map<Check, Index> with_sites;
  std::set<std::string> here;
  for (const Finding& finding : findings) {
    const std::string place = place_of(finding);
    // The same lines may race within a warp and between warps, and each needs its own cure.
    const std::string key =
        place + (finding.message.ends_with("no barrier between them") ? "+" : "");
    if (finding.sites.empty()) {
      text += format_finding(finding);
    } else if (here.insert(key).second && ++with_sites[finding.check] <= kMostHazardsShown) {
      text += shown.insert(key).second ? format_finding(finding)
                                       : fmt::format("  {}, as above\n", place);
    }
  }
  for (const auto& [check, count] : with_sites) {
    if (count <= kMostHazardsShown) continue;
    text += fmt::format("  ... and {} more ({}), which report.json lists\n",
                        count - kMostHazardsShown, name_of(check));
  }
  return text;
}

std::string format_diagnosis(const CaseResult& result) {
  const Diagnosis& diagnosis = result.diagnosis;
  std::string text;
  if (const std::string scope = result.scope(); !scope.empty()) {
    text += fmt::format("  wrong: {}\n", scope);
  }
  if (const std::string trigger = trigger_text(diagnosis); !trigger.empty()) {
    text += fmt::format("  trigger: {}\n", trigger);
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
    text += fmt::format("  accepted {}\n",
                        format_profile(*diagnosis.accepted_under, rounding_of(diagnosis)));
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

}  // namespace

std::string in_capitals(Verdict verdict) {
  std::string text(name_of(verdict));
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

std::string format_profile(Profile profile, std::string_view roundings) {
  return fmt::format("under {}, which admits {}", spell("profile", name_of(profile)), roundings);
}

std::string format_verdict(const CaseResult& result, ShownFindings& shown) {
  std::string text = fmt::format("{}  {}\n", in_capitals(result.verdict), result.id);
  text += format_findings(result.findings, shown);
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
  if (!result.accepted.empty()) text += "  accepted:\n" + format_findings(result.accepted, shown);
  for (const auto& [trait, why] : result.declined) {
    text += fmt::format("  note: {} declined, as {}\n", trait, why);
  }
  for (const std::string& caveat : result.caveats) text += fmt::format("  note: {}\n", caveat);
  for (const std::string& note : result.notes) text += fmt::format("  note: {}\n", note);
  // The emulator's messages name kernels too.
  for (const std::string& kernel : result.kernels) {
    boost::replace_all(text, kernel, short_name(kernel));
  }
  return text;
}

std::string format_case(const CaseResult& result, ShownFindings& shown) {
  return format_verdict(result, shown) + (result.is_suspect() ? format_diagnosis(result) : "") +
         "\n";
}

}  // namespace attncheck
