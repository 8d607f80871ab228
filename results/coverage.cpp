#include "results/coverage.hpp"

#include <fmt/ranges.h>

#include "results/acceptance.hpp"

namespace attncheck {
namespace {

using Lines = std::vector<std::string>;

std::string cases_text(Index n) {
  return n == 1 ? "1 case" : fmt::format("{} cases", n);
}

/// "softcap, head size 32, 96": a run of traits that differ only in a number has its name once, and
/// the middle of a long run is left out.
std::string list_text(const Lines& traits) {
  constexpr std::size_t kLongestRun = 8;
  std::vector<std::pair<std::string, Lines>> runs;
  for (const std::string& trait : traits) {
    const std::size_t digits = trait.find_last_not_of("0123456789") + 1;
    const std::string stem = trait.substr(0, digits);
    if (runs.empty() || runs.back().first != stem || !stem.ends_with(' ')) {
      runs.push_back({stem, {}});
    }
    runs.back().second.push_back(trait.substr(digits));
  }
  Lines parts;
  for (const auto& [stem, numbers] : runs) {
    parts.push_back(numbers.size() <= kLongestRun
                        ? fmt::format("{}{}", stem, fmt::join(numbers, ", "))
                        : fmt::format("{}{} and {} others up to {}", stem, numbers.front(),
                                      numbers.size() - 1, numbers.back()));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// Why no case settles a trait, if none does. A failure settles it if `failures` accepts the case.
template <class Predicate>
std::optional<std::string> why_unsettled(const Report& report, const std::string& trait,
                                         const Predicate& failures) {
  std::optional<std::string> why;
  for (const CaseResult& c : report.cases) {
    if (const auto declined = c.declined.find(trait); declined != c.declined.end()) {
      why = "declined, as " + declined->second;
    }
    if (!c.traits.contains(trait)) continue;
    if (c.verdict == Verdict::pass || (c.verdict == Verdict::fail && failures(c))) return {};
    if (c.verdict == Verdict::unsupported) {
      why = c.expected ? "declined, as " + c.detail : c.detail;
    } else if (!why) {
      why = "every case with it failed or is undecided";
    }
  }
  return why.value_or(report.whole_suite ? "not tried in this suite" : "not in this selection");
}

/// The wanted claims that have no passing case, with one sentence for each reason.
template <class Wanted, class Predicate>
Lines gaps(const Report& report, const Wanted& wanted, const Predicate& failures) {
  std::map<std::string, Lines> by_reason;
  for (const Claim& claim : report.claims) {
    if (!wanted(claim)) continue;
    if (const auto why = why_unsettled(report, claim.trait, failures)) {
      by_reason[*why].push_back(claim.trait);
    }
  }
  Lines lines;
  for (const auto& [why, traits] : by_reason) {
    lines.push_back(fmt::format("passing case for {}: {}", list_text(traits), why));
  }
  return lines;
}

/// A shard has too few cases to be held to the claims. The merged report is.
bool is_held_to(const Report& report, const Claim& claim) {
  return claim.required && report.whole_suite && !report.shard && !report.interrupted;
}

void add_gaps(const Report& report, Lines& lines) {
  if (report.shard || report.interrupted) return;
  const Verdict verdict = report.verdict();
  // The gaps of a failing selection are no news, and an undecided run has given those that count.
  if (verdict == Verdict::fail && !report.whole_suite) return;
  const auto wanted = [&](const Claim& claim) {
    return verdict != Verdict::undecided || !is_held_to(report, claim);
  };
  for (const std::string& gap : gaps(report, wanted, [](const CaseResult&) { return true; })) {
    lines.push_back(fmt::format("No {}.", gap));
  }
}

/// The exceptions that no gap has given, each with the first case that had it.
void add_declined_cases(const Report& report, Lines& lines) {
  constexpr std::size_t kMostReasons = 5;
  struct Declined {
    std::string why;
    std::string what;
    std::string first;
    Index cases = 0;
  };
  const std::string said =
      fmt::format("{}{}", fmt::join(lines, ""), fmt::join(unmet_claims(report, {}), ""));
  std::vector<Declined> all;
  const auto count = [&](const CaseResult& c, const std::string& what, const std::string& why) {
    if (said.find(why) != std::string::npos) return;
    const auto known = std::ranges::find(all, why, &Declined::why);
    ++(known == all.end() ? all.emplace_back(Declined{why, what, c.id}) : *known).cases;
  };
  for (const CaseResult& c : report.cases) {
    if (c.verdict == Verdict::unsupported && c.expected) count(c, "", c.detail);
    for (const auto& [trait, why] : c.declined) count(c, trait + " in ", why);
  }
  for (const Declined& d : std::span(all).first(std::min(all.size(), kMostReasons))) {
    lines.push_back(fmt::format("It declined {}{}, such as {}: {}.", d.what, cases_text(d.cases),
                                d.first, d.why));
  }
}

void add_caveats(const Report& report, Lines& lines) {
  lines.insert(lines.end(), report.caveats.begin(), report.caveats.end());
  std::map<std::string, Index> counts;
  std::array<Index, 2> by_lse{};
  for (const CaseResult& c : report.cases) {
    for (const std::string& caveat : c.caveats) ++counts[caveat];
    if (c.verdict != Verdict::pass) continue;
    ++by_lse.at(std::ranges::count(c.tensors, Operand::lse, &TensorResult::output));
  }
  if (by_lse[0] > 0 && by_lse[1] > 0) counts["no LSE was returned, unlike in others"] = by_lse[0];
  for (const auto& [caveat, n] : counts) {
    lines.push_back(fmt::format("In {}, {}.", cases_text(n), caveat));
  }
}

/// FP8 products round P so coarsely that a pass says much less than usual, so it says how much.
void add_fp8_resolution(const Report& report, Lines& lines) {
  std::map<bool, std::vector<double>> by_exactness;
  for (const CaseResult& c : report.cases) {
    if (!is_fp8(c.problem.dtype) || c.verdict != Verdict::pass) continue;
    const auto o = std::ranges::find(c.tensors, Operand::o, &TensorResult::output);
    if (o == c.tensors.end() || !std::isfinite(o->resolution)) continue;
    by_exactness[c.id.ends_with("/exact")].push_back(o->resolution);
  }
  Lines parts;
  for (auto& [is_exact, all] : by_exactness) {
    std::ranges::sort(all);
    parts.push_back(fmt::format("{:.2g}% {}", 100 * all[all.size() / 2],
                                is_exact ? "with exact weights" : "with weights that round"));
  }
  if (parts.empty()) return;
  lines.push_back(
      fmt::format("In FP8, the smallest error in O that the median case could see is {}.",
                  fmt::join(parts, ", and ")));
}

/// A configuration that its tuner never offers, or that does not fit the GPU, is not tried.
void add_configurations(const Report& report, Lines& lines) {
  struct Tuner {
    std::set<Index> tried;
    std::set<Index> failed;
  };
  std::map<std::pair<std::string, Index>, Tuner> tuners;
  for (const CaseResult& c : report.cases) {
    if (c.verdict != Verdict::pass && c.verdict != Verdict::fail) continue;
    for (const Configuration& used : c.configurations) {
      Tuner& tuner = tuners[{used.kernel, used.of}];
      tuner.tried.insert(used.number);
      if (c.verdict == Verdict::fail) tuner.failed.insert(used.number);
    }
  }
  for (const auto& [key, tuner] : tuners) {
    const bool some_fail = !tuner.failed.empty() && tuner.failed != tuner.tried;
    lines.push_back(fmt::format(
        "Autotuning: {} of the {} configurations of {} were tried{}.", tuner.tried.size(),
        key.second, key.first,
        some_fail ? fmt::format(", and the failures had only {}", fmt::join(tuner.failed, ", "))
                  : ""));
  }
}

void add_accepted(const Report& report, Lines& lines) {
  for (const std::string& rule : report.accept) {
    const Index n = std::ranges::count_if(report.cases, [&](const CaseResult& c) {
      return std::ranges::any_of(c.accepted, [&](const Finding& f) { return accepts(rule, f); });
    });
    lines.push_back(fmt::format("Accepted: {}, found in {}.", rule, cases_text(n)));
  }
}

}  // namespace

Lines unmet_claims(const Report& report, const std::set<std::string>& known) {
  Lines lines = gaps(
      report, [&](const Claim& claim) { return is_held_to(report, claim); },
      [&](const CaseResult& c) { return known.contains(c.id); });
  for (std::string& line : lines) line.insert(0, "no ");
  return lines;
}

Lines limits_of(const Report& report) {
  Lines lines;
  if (const auto& shard = report.shard) {
    lines.push_back(fmt::format("This is shard {} of {}; `attncheck report` merges them.",
                                shard->index, shard->count));
  }
  if (std::ranges::any_of(report.cases,
                          [](const CaseResult& c) { return !c.sampled_rows.empty(); })) {
    lines.emplace_back(
        "Sampled: dK and dV were not judged, and other rows got only the checks of structure.");
  }
  add_gaps(report, lines);
  add_declined_cases(report, lines);
  add_caveats(report, lines);
  add_fp8_resolution(report, lines);
  add_configurations(report, lines);
  add_accepted(report, lines);
  if (!report.not_tried.empty()) {
    lines.push_back(
        fmt::format("Not declared, so not tried: {}.", fmt::join(report.not_tried, ", ")));
  }
  if (report.device.kind == DeviceKind::emulator) {
    lines.emplace_back("Emulated: this did not run on a GPU.");
  }
  if (report.sanitizer == false) {
    lines.emplace_back("The sanitizer was off: races were not looked for.");
  }
  return lines;
}

}  // namespace attncheck
