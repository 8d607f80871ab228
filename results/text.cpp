#include "results/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace attncheck {
namespace {

// One fault fails hundreds of cases, and the first few tell the story.
constexpr Index kMostShown = 10;

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(c));
  return result;
}

std::string format_tensor(const TensorResult& t) {
  std::string caveat;
  if (t.sight != Sight::sighted) {
    caveat = fmt::format(" ({})", name_of(t.sight));
  } else if (t.sighted_rows < t.nonzero_rows) {
    caveat =
        fmt::format(" (blind in {} of {} rows)", t.nonzero_rows - t.sighted_rows, t.nonzero_rows);
  }
  return fmt::format("  {:<4} {} elements, worst error {:.3f} of its bound{}\n",
                     symbol_of(t.output), t.elements, t.worst_ratio, caveat);
}

std::string format_case(const CaseResult& result) {
  std::string text = fmt::format("{}  {}\n", upper(name_of(result.verdict)), result.id);
  for (const Finding& finding : result.findings) {
    text += finding.tensor.empty() ? fmt::format("  {}\n", finding.message)
                                   : fmt::format("  {:<4} {}\n", finding.tensor, finding.message);
  }
  if (result.verdict == Verdict::undecided) {
    text += fmt::format("  {}: {}\n", name_of(result.reason), result.detail);
  }
  if (result.verdict == Verdict::unsupported) text += fmt::format("  {}\n", result.detail);
  if (result.findings.empty()) {
    for (const TensorResult& tensor : result.tensors) text += format_tensor(tensor);
  }
  for (const std::string& note : result.notes) text += fmt::format("  note: {}\n", note);
  if (result.verdict == Verdict::fail) text += fmt::format("  replay: {}\n", result.replay);
  return text + "\n";
}

std::string format_cases(const Report& report, bool all) {
  all |= report.cases.size() <= 4;
  std::string text;
  for (const Verdict verdict :
       {Verdict::pass, Verdict::unsupported, Verdict::undecided, Verdict::fail}) {
    Index count = 0;
    for (const CaseResult& result : report.cases) {
      if (result.verdict != verdict || (!all && (verdict == Verdict::pass || result.expected))) {
        continue;
      }
      if (++count <= kMostShown || all) text += format_case(result);
    }
    if (count > kMostShown && !all) {
      text += fmt::format("... and {} more ({}); --verbose shows them\n\n", count - kMostShown,
                          name_of(verdict));
    }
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
    Tally& tally = families[result.family];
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
  }
  if (verdict == Verdict::pass && report.count(Verdict::undecided) > 0) {
    text += "  The undecided cases are marked as beyond any bound; their structure was checked.\n";
  }
  if (!report.not_tried.empty()) {
    text += fmt::format("  Not declared, so not tried: {}.\n", fmt::join(report.not_tried, ", "));
  }
  if (report.device.kind == DeviceKind::emulator) {
    text += "  Emulated: this did not run on a GPU.\n";
  }
  return text;
}

}  // namespace

std::string format_report(const Report& report, bool all) {
  std::string text;
  if (report.obstacle.empty() && report.command == "run") {
    text = fmt::format(
        "{} on {}; {}profile strict, seed {}\n\n", report.subject, report.device.name,
        report.suite.empty() ? "" : fmt::format("suite {}, ", report.suite), report.seed);
  }
  text += format_cases(report, all);
  if (report.cases.size() > 4) text += format_families(report);
  return printable(text + format_conclusion(report));
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char c) { return c != '\n' && std::iscntrl(c) != 0; }, '?');
  return result;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+,./:=@").find(char(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace attncheck
