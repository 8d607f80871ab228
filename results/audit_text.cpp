#include <fmt/ranges.h>

#include "results/audit.hpp"

namespace attncheck {
namespace {

char mark(const std::set<DType>& caught, const std::vector<DType>& types) {
  if (caught.empty()) return '.';
  if (caught.size() == types.size()) return 'X';
  return caught.contains(DType::fp16) ? 'f' : 'b';
}

std::string cause_text(const std::string& name, const DiagnosisAudit& d) {
  if (d.diagnosed == 0) return "";
  std::string text = d.top_cause == name ? "right" : d.top_cause;
  if (text.empty()) text = d.right_causes > 0 ? "tied" : "not known";
  return d.wrong_causes > 0 ? fmt::format("{}; {} wrong", text, d.wrong_causes) : text;
}

std::string format_paths(const Audit& audit, const PathsAudit& paths) {
  std::string text =
      fmt::format("{:<24}{:<12}{}\n", "fault", "cause", "confined to -> trigger found");
  Index confined = 0;
  Index wrong = 0;
  for (const FaultAudit& fault : audit.faults) {
    if (fault.path.empty()) continue;
    ++confined;
    wrong += fault.confined.wrong_causes;
    text += fmt::format("{:<24}{:<11} {} -> {}\n", fault.name,
                        cause_text(fault.name, fault.confined), fmt::join(fault.path, ", "),
                        fault.confined.trigger == fault.path
                            ? "the same"
                            : fmt::format("{}", fmt::join(fault.confined.trigger, ", ")));
  }
  text += fmt::format(
      "\nConfined to a path, {} of {} faults got their cause, and {} failures a wrong one.\n\n",
      audit.rightly_diagnosed(&FaultAudit::confined), confined, wrong);
  text += fmt::format(
      "Of {} faults, each confined to a drawn conjunction of conditions, the suite caught {}, and "
      "a\nminute of search {} more. Of the {} with only common conditions, the suite caught "
      "{}.\nMissed:\n",
      paths.conjunctions, paths.caught_by_suite, paths.added_by_search, paths.common,
      paths.common_caught);
  for (const std::string& missed : paths.missed) text += fmt::format("  {}\n", missed);
  return text + "\n";
}

std::string format_faults(const Audit& audit) {
  std::string text = fmt::format("{:<24}", "fault \\ rule");
  for (std::size_t n = 0; n < audit.rules.size(); ++n) text += fmt::format("{:>4}", n + 1);
  text += "  failing cases  cause\n";
  for (const FaultAudit& fault : audit.faults) {
    text += fmt::format("{:<24}", fault.name);
    for (std::size_t n = 0; n < audit.rules.size(); ++n) {
      const char own = audit.rules[n].inputs.empty() ? ' ' : mark(fault.caught[n].own, audit.types);
      text += fmt::format("  {}{}", own, mark(fault.caught[n].suite, audit.types));
    }
    const std::string cause = cause_text(fault.name, fault.anywhere);
    text += fmt::format("{:>15}{}{}\n", fault.failing_cases, cause.empty() ? "" : "  ", cause);
  }
  return text +
         "\nX caught, f only in fp16, b only in bf16, . missed. Of two marks, the first is on the "
         "rule's\nown inputs and the second on the suite's.\n\n";
}

std::string alarms_text(const Alarms& alarms) {
  return alarms.runs == 0 ? "-" : fmt::format("{} of {}", alarms.failed, alarms.runs);
}

std::string format_rules(const Audit& audit) {
  constexpr std::string_view kRow = "{:>2} {:<21}{:>12}{:>16}{:>14}{:>16}\n";
  std::string text = fmt::format("{:>52}{:>30}\n", "on its own inputs", "on the suite's");
  text += fmt::format(kRow, "", "rule", "caught", "false alarms", "caught", "false alarms");
  for (std::size_t n = 0; n < audit.rules.size(); ++n) {
    const RuleAudit& rule = audit.rules[n];
    const auto [suite, own] = audit.caught_by(n);
    text += fmt::format(kRow, n + 1, rule.name, rule.inputs.empty() ? "-" : std::to_string(own),
                        alarms_text(rule.alarms.own), suite, alarms_text(rule.alarms.suite));
  }
  return text +
         "\nA peer's false alarms on the suite are on inputs that it was never meant for.\n\n";
}

std::string format_topics(const Audit& audit) {
  std::string text = fmt::format("{:<17}{:>7}", "topic \\ rule", "faults");
  for (std::size_t n = 0; n < audit.rules.size(); ++n) text += fmt::format("{:>6}", n + 1);
  text += "  attncheck's false alarms  worst error/bound\n";
  for (std::size_t t = 0; t < audit.topics.size(); ++t) {
    const TopicAudit& topic = audit.topics[t];
    text += fmt::format("{:<17}{:>7}", topic.name,
                        std::ranges::count(audit.faults, t, &FaultAudit::topic));
    for (std::size_t n = 0; n < audit.rules.size(); ++n) {
      const auto [suite, own] = audit.caught_by(n, t);
      text +=
          fmt::format("{:>6}", audit.rules[n].inputs.empty() ? std::to_string(suite)
                                                             : fmt::format("{}/{}", own, suite));
    }
    text += fmt::format("{:>26}{:>19.2f}\n", alarms_text(topic.alarms), topic.worst_ratio);
  }
  return text +
         "\nThe faults that each rule catches, on its own inputs and on the suite's. A case may "
         "have several\ntopics.\n\n";
}

std::string format_variants(const Audit& audit) {
  constexpr std::string_view kRow = "{:<21}{:<9}{:>14}{:>11}{:>17}\n";
  std::string text =
      fmt::format(kRow, "correct kernel", "profile", "false alarms", "undecided", "as own tensors");
  for (const VariantAudit& variant : audit.variants) {
    text += fmt::format(kRow, variant.name, name_of(variant.profile), alarms_text(variant.alarms),
                        variant.undecided, alarms_text(variant.as_own_tensors));
    for (const std::string& example : variant.examples) text += fmt::format("  {}\n", example);
  }
  const Extremes& e = audit.extremes;
  return text + fmt::format(
                    "\nThey reached z = {:.2f}, RMS z = {:.2f}, and {:.2f} of the limit beside "
                    "the models.\n\n",
                    e.max_z, e.rms_z, e.models_excess);
}

std::string format_tightness(const Audit& audit) {
  std::string text = fmt::format("{:<28}", "worst / median error/bound");
  for (const Operand output : kOutputs) {
    if (!is_score_gradient(output)) text += fmt::format("{:>13}", symbol_of(output));
  }
  for (const Tightness& t : audit.tightness) {
    if (t.output == Operand::o) {
      text += fmt::format("\n{:<8}{:<5}{:<15}", name_of(t.profile), name_of(t.type),
                          t.most_keys == 0 ? "more keys" : fmt::format("to {} keys", t.most_keys));
    }
    text += fmt::format("{:>13}", fmt::format("{:.2f}/{:.4f}", t.worst, t.median));
  }
  return text + "\n\n";
}

/// So that the printed value still fails none.
double round_up_to_two_digits(double x) {
  if (x == 0 || std::isinf(x)) return x;
  const double step = std::pow(10, std::floor(std::log10(x)) - 1);
  return std::ceil(x / step) * step;
}

std::string format_user_type(const Audit& audit, const UserAudit& user, DType type) {
  std::vector<std::string_view> missed;
  for (const FaultAudit& fault : audit.faults) {
    if (!fault.caught.back().own.contains(type)) missed.emplace_back(fault.name);
  }
  std::vector<std::string_view> failed;
  for (const VariantAudit& variant : audit.variants) {
    if (variant.fails_user.contains(type)) failed.emplace_back(variant.name);
  }
  const auto list = [](const std::vector<std::string_view>& names) {
    return names.empty() ? std::string() : fmt::format(": {}", fmt::join(names, ", "));
  };
  std::string text = fmt::format(
      "  {} lets {} of {} faults through{}\n  {} fails {} correct kernels{}\n", name_of(type),
      missed.size(), audit.faults.size(), list(missed), name_of(type), failed.size(), list(failed));
  for (const bool gradients : {false, true}) {
    const Tolerance& least = user.least.at({type, gradients});
    text += fmt::format("  {} {} fails none from atol {:.2g} at this rtol", name_of(type),
                        gradients ? "dQ, dK, dV:" : "O:", round_up_to_two_digits(least.atol));
    if (std::isfinite(least.rtol)) {
      text += fmt::format(", or from rtol {:.2g} at this atol", round_up_to_two_digits(least.rtol));
    }
    text += "\n";
  }
  return text + "\n";
}

}  // namespace

std::string format_audit(const Audit& audit) {
  std::string text =
      fmt::format("CPU models of tiled attention; suite {}, seed {}\n\n", audit.suite, audit.seed);
  text += format_faults(audit) + format_rules(audit) + format_topics(audit) +
          format_variants(audit) + format_tightness(audit);
  if (audit.paths) text += format_paths(audit, *audit.paths);
  if (const auto& user = audit.user) {
    text += fmt::format("Your tolerance, atol {:g} and rtol {:g}, on unit normal inputs:\n",
                        user->given.atol, user->given.rtol);
    for (const DType type : audit.types) text += format_user_type(audit, *user, type);
  }
  const Alarms alarms = audit.false_alarms();
  return text + fmt::format(
                    "attncheck caught {} of {} faults, named the cause of {}, and gave {} false "
                    "alarms in {} runs.\n",
                    audit.caught_by(0).suite, audit.faults.size(), audit.rightly_diagnosed(),
                    alarms.failed, alarms.runs);
}

}  // namespace attncheck
