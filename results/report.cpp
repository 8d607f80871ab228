#include "results/report.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "results/coverage.hpp"
#include "results/kernel_names.hpp"

namespace attncheck {
namespace {

/// Whether a case that passed says anything about its forward or its backward pass.
bool is_evidence(const CaseResult& result, bool backward) {
  return std::ranges::any_of(result.tensors, [backward](const TensorResult& tensor) {
    return is_gradient(tensor.output) == backward && tensor.sight == Sight::sighted;
  });
}

/// Whether a failure got as far as numbers that could be compared, in its forward or backward pass.
bool has_numbers(const CaseResult& result, bool backward) {
  return std::ranges::any_of(result.tensors, [&](const TensorResult& tensor) {
    const auto leaves_none = [&](const Finding& f) {
      return (f.check == Check::written || f.check == Check::finite) &&
             f.tensor == symbol_of(tensor.output) && f.count >= tensor.elements;
    };
    return is_gradient(tensor.output) == backward && tensor.sight == Sight::sighted &&
           std::ranges::none_of(result.findings, leaves_none);
  });
}

bool settles(const CaseResult& result, bool backward, bool is_known) {
  if (result.verdict == Verdict::fail) return is_known && has_numbers(result, backward);
  return result.verdict == Verdict::pass && is_evidence(result, backward);
}

bool asks_for(const CaseResult& result, bool backward) {
  if (backward) return result.backward;
  // A user's file may hold gradients alone.
  return result.tensors.empty() || !is_gradient(result.tensors.front().output);
}

template <class Predicate>
std::string symbols(const CaseResult& result, const Predicate& wanted) {
  std::vector<std::string_view> found;
  for (const TensorResult& tensor : result.tensors) {
    if (wanted(tensor)) found.push_back(symbol_of(tensor.output));
  }
  return fmt::format("{}", fmt::join(found, ", "));
}

std::string cases_are(Index n) {
  return n == 1 ? "1 case is" : fmt::format("{} cases are", n);
}

template <class Enum>
std::string_view pick(Enum value, std::initializer_list<std::string_view> names) {
  return std::data(names)[static_cast<std::size_t>(value)];
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return pick(verdict, {"pass", "fail", "undecided", "unsupported"});
}

std::string_view name_of(Reason reason) {
  return pick(reason, {"not-run", "no-bound", "blind", "above-models"});
}

std::string_view name_of(Check check) {
  return pick(check, {"execution", "written", "contained", "finite", "zero", "range", "bound",
                      "repeatable", "statistical", "models", "memory", "uninitialised", "race",
                      "synchronisation", "dropout", "appended"});
}

bool is_about_rounding(Check check) {
  return check == Check::range || check == Check::bound || check == Check::statistical ||
         check == Check::models;
}

std::string_view name_of(Sight sight) {
  return pick(sight, {"sighted", "zero", "blind", "no-bound"});
}

std::string_view name_of(DeviceKind kind) {
  return pick(kind, {"cpu", "emulator", "cuda"});
}

std::string_view name_of(ProbeOutcome outcome) {
  return pick(outcome, {"refused", "right", "silently wrong", "crashed", "not run"});
}

std::string rounding_of(const Diagnosis& diagnosis) {
  if (!diagnosis.rounding.empty() || !diagnosis.accepted_under) return diagnosis.rounding;
  return std::string(added_by(*diagnosis.accepted_under));
}

std::string Site::text() const {
  return fmt::format("{}: thread ({}) of block ({}) in {}, at {}{}PTX line {} ({})", action,
                     fmt::join(thread, ","), fmt::join(block, ","), short_name(kernel), source,
                     source.empty() ? "" : ", ", ptx_line, instruction);
}

bool CaseResult::is_suspect() const {
  return !findings.empty() || std::ranges::any_of(tensors, &TensorResult::is_above_models);
}

bool CaseResult::is_suspect(Operand output) const {
  const auto tensor = std::ranges::find(tensors, output, &TensorResult::output);
  return std::ranges::count(findings, symbol_of(output), &Finding::tensor) > 0 ||
         (tensor != tensors.end() && tensor->is_above_models());
}

std::string CaseResult::scope() const {
  std::vector<std::string_view> wrong;
  for (const Operand output : kOutputs) {
    if (is_suspect(output)) wrong.push_back(symbol_of(output));
  }
  const std::string right =
      symbols(*this, [&](const TensorResult& t) { return !is_suspect(t.output); });
  if (wrong.empty() || right.empty()) return {};
  return fmt::format("{} only; nothing was found in {}", fmt::join(wrong, ", "), right);
}

std::string CaseResult::cause() const {
  if (findings.empty()) return {};
  const Finding& first = findings.front();
  std::string text =
      first.tensor.empty() ? first.message : fmt::format("{}: {}", first.tensor, first.message);
  for (const Site& site : first.sites) text += "; " + site.text();
  for (const Cause& cause : diagnosis.causes) {
    text += &cause == diagnosis.causes.data() ? "; likely cause: " : "; or: ";
    text += cause.description;
  }
  return text;
}

double CaseResult::worst_ratio() const {
  double worst = 0;
  for (const TensorResult& tensor : tensors) worst = std::max(worst, tensor.worst_ratio);
  return worst;
}

void decide(CaseResult& result, const Expectation& expectation) {
  const auto undecided = [&](Reason reason, bool expected, std::string detail) {
    result.verdict = Verdict::undecided;
    result.reason = reason;
    result.expected = expected;
    result.detail = std::move(detail);
  };
  const auto is_blind = [](const TensorResult& t) { return t.sight == Sight::blind; };
  const std::string unbounded =
      symbols(result, [](const TensorResult& t) { return t.sight == Sight::no_bound; });
  const std::string blind = symbols(result, is_blind);
  const std::string unexpected = symbols(result, [&](const TensorResult& t) {
    return is_blind(t) && !expectation.may_be_blind[t.output];
  });

  if (!result.findings.empty()) {
    result.verdict = Verdict::fail;
  } else if (result.tensors.empty()) {
    undecided(Reason::not_run, false, "no output was compared");
  } else if (result.is_suspect()) {
    undecided(Reason::above_models, false,
              "nothing is out of bounds, but the error is well above that of correct kernels in " +
                  symbols(result, [](const TensorResult& t) { return t.is_above_models(); }));
  } else if (!unbounded.empty()) {
    undecided(
        Reason::no_bound, expectation.may_lack_bound,
        fmt::format("the structure is right, but no sound bound exists for {}: the scores are "
                    "too large for the kernel's arithmetic, or dS for its type",
                    unbounded));
  } else if (!unexpected.empty()) {
    undecided(
        Reason::blind, false,
        "nothing is out of bounds, but zeros or half the true value would also be accepted for " +
            unexpected);
  } else if (!is_evidence(result, false) && !is_evidence(result, true)) {
    undecided(Reason::blind, !blind.empty() || expectation.may_be_all_zero,
              "nothing is out of bounds, but every true value is zero or below rounding");
  } else {
    result.verdict = Verdict::pass;
    if (!blind.empty()) {
      result.notes.push_back(
          fmt::format("rests on its other tensors: {} is below rounding by design", blind));
    }
  }
}

Index Report::count(Verdict verdict) const {
  return std::ranges::count(cases, verdict, &CaseResult::verdict);
}

Index Report::suspects() const {
  return std::ranges::count_if(cases, [](const CaseResult& c) { return c.is_suspect(); });
}

std::map<std::string, Index> Report::undecided_by_family() const {
  std::map<std::string, Index> counts;
  for (const CaseResult& result : cases) {
    if (result.verdict == Verdict::undecided) ++counts[result.family];
  }
  return counts;
}

Counts Report::counts() const {
  Counts sums;
  for (const CaseResult& result : cases) {
    for (const auto& [kernel, counts] : result.counts) sums[kernel] += counts;
  }
  return sums;
}

std::vector<std::pair<Cause, Index>> Report::causes() const {
  std::vector<std::pair<Cause, Index>> counts;
  for (const CaseResult& result : cases) {
    for (const Cause& cause : result.diagnosis.causes) {
      auto found =
          std::ranges::find(counts, cause.name, [](const auto& entry) { return entry.first.name; });
      if (found == counts.end()) found = counts.insert(found, {cause, 0});
      ++found->second;
    }
  }
  std::ranges::sort(counts, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first.name) < std::tie(a.second, b.first.name);
  });
  return counts;
}

std::optional<ProfileAdvice> Report::profile_advice() const {
  std::map<Profile, Index> named;
  std::map<Profile, Index> accepted;
  std::map<std::string, std::pair<Profile, Index>> roundings;
  Index explained = 0;
  for (const CaseResult& result : cases) {
    const Diagnosis& diagnosis = result.diagnosis;
    for (const Profile profile : diagnosis.accepted_by) ++accepted[profile];
    if (!diagnosis.accepted_under) continue;
    const Profile profile = *diagnosis.accepted_under;
    ++explained;
    ++named[profile];
    ++roundings.try_emplace(rounding_of(diagnosis), profile, 0).first->second.second;
  }
  // A rounding that explains under a tenth as much as all do has fitted by chance.
  const auto is_common = [&](Index count) { return 10 * count >= explained; };
  std::optional<ProfileAdvice> best;
  for (const auto& [profile, count] : named) {
    if (is_common(count) && (!best || accepted[profile] > best->accepted)) {
      best = {profile, "", accepted[profile]};
    }
  }
  if (!best || 2 * best->accepted <= suspects()) return std::nullopt;
  for (const auto& [rounding, use] : roundings) {
    if (!admits(best->profile, use.first) || !is_common(use.second)) continue;
    best->roundings += (best->roundings.empty() ? "" : ", and ") + rounding;
  }
  if (best->roundings.empty()) best->roundings = added_by(best->profile);
  return best;
}

std::vector<std::string> Report::missing_evidence(const std::set<std::string>& known) const {
  if (!obstacle.empty()) return {obstacle};
  if (cases.empty()) return {"no case was selected"};

  std::map<Reason, Index> open;
  std::map<std::pair<std::string, bool>, bool> shown;  // for each type and pass that was asked for
  for (const CaseResult& result : cases) {
    if (result.verdict == Verdict::unsupported) continue;
    const bool is_known = known.contains(result.id);
    if (result.verdict == Verdict::undecided && !result.expected && !is_known) {
      ++open[result.reason];
    }
    for (const bool backward : {false, true}) {
      if (!asks_for(result, backward)) continue;
      shown[{types_text(result.problem), backward}] |= settles(result, backward, is_known);
    }
  }

  std::vector<std::string> missing;
  if (interrupted) missing.emplace_back("the run was interrupted");
  // Suites are made to fit, so an unsupported case is one that the user asked for.
  const Index refused = std::ranges::count_if(
      cases, [](const CaseResult& c) { return c.verdict == Verdict::unsupported && !c.expected; });
  if (refused > 0 || shown.empty()) {
    missing.push_back(
        fmt::format("{} unsupported, and did not run", cases_are(count(Verdict::unsupported))));
  }
  for (const auto& [reason, n] : open) {
    missing.push_back(fmt::format("{} undecided as {}", cases_are(n), name_of(reason)));
  }
  for (const auto& [what, passed] : shown) {
    if (passed) continue;
    missing.push_back(fmt::format("no case shows that the {} {} pass is right", what.first,
                                  what.second ? "backward" : "forward"));
  }
  std::ranges::move(unmet_claims(*this, known), std::back_inserter(missing));
  return missing;
}

Verdict Report::verdict() const {
  if (count(Verdict::fail) > 0) return Verdict::fail;
  return missing_evidence().empty() ? Verdict::pass : Verdict::undecided;
}

}  // namespace attncheck
