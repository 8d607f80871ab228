#include "gate/run/causes.hpp"

#include "cases/shrink.hpp"
#include "gate/judge/degenerate.hpp"
#include "gate/judge/fault_matcher.hpp"

namespace attncheck {
namespace {

// An explanation is tried on this many other cases that meet the trigger. If it does not hold
// outside the trigger, it must reproduce the second number of them.
constexpr std::size_t kCasesInside = 3;
constexpr int kLeastReproduced = 2;

using Tally = std::map<Agreement, int>;

void name_in(CaseResult& result, const std::vector<Explanation>& explanations, const Judge& judge) {
  result.diagnosis.causes = causes_of(explanations, judge.problem(), judge.conventions());
  // Under `run`, options do not change what the kernel is asked for.
  for (Cause& cause : result.diagnosis.causes) cause.options.clear();
}

/// For each explanation, how it agrees with the subject on these cases. Nothing if one hangs.
std::optional<std::vector<Tally>> agreements(const std::vector<Explanation>& found,
                                             const std::vector<Case>& cases, Subject& subject,
                                             const CaseOptions& options) {
  std::vector<Tally> tallies(found.size());
  for (const Case& c : cases) {
    const JudgedCase other(make_test_case(c, options.seed), subject, options, Deviations::compute);
    if (other.hung) return std::nullopt;
    if (!other.judge || other.result.verdict == Verdict::unsupported) continue;
    FaultMatcher matcher(*other.judge, other.outputs, other.result.splits);
    for (std::size_t n = 0; n < found.size(); ++n) {
      if (tallies[n][Agreement::contradiction] == 0) ++tallies[n][matcher.agreement_with(found[n])];
    }
  }
  return tallies;
}

/// How an explanation fares on a case that passed.
enum class Pass : std::uint8_t { predicted, not_predicted, refutes };

/// A fault that rounds, and overflows only with huge values, leaves its trace in a pass too. So a
/// pass that lacks the trace refutes it.
Pass try_on_pass(const Explanation& explanation, const Case& c, Subject& subject,
                 const CaseOptions& options) {
  const JudgedCase other(make_test_case(c, options.seed), subject, options, Deviations::compute);
  if (other.hung || !other.judge || other.result.verdict == Verdict::unsupported) {
    return Pass::not_predicted;
  }
  FaultMatcher matcher(*other.judge, other.outputs, other.result.splits);
  if (matcher.fits_better_without(explanation)) return Pass::refutes;
  return matcher.agreement_with(explanation) == Agreement::both_right ? Pass::predicted
                                                                      : Pass::not_predicted;
}

bool is_of_call(std::size_t condition) {
  return all_conditions()[condition].is_of_call();
}

/// Zeros and NaN say little. So to be believed inside a trigger, an explanation of them must
/// account for one of its conditions: it must predict that the neighbours which lack only that one
/// pass. No kernel dispatches on its values, so if the trigger has conditions on those, it must be
/// one of them.
bool accounts_for_a_condition(const Explanation& explanation, const Trigger& trigger,
                              Subject& subject, const CaseOptions& options) {
  std::vector<std::size_t> conditions = members_of(trigger.conditions());
  if (!std::ranges::all_of(conditions, is_of_call)) std::erase_if(conditions, is_of_call);
  return std::ranges::any_of(conditions, [&](std::size_t condition) {
    const std::vector<Case> witnesses = trigger.witnesses_of(condition);
    return !witnesses.empty() && std::ranges::all_of(witnesses, [&](const Case& c) {
      return try_on_pass(explanation, c, subject, options) == Pass::predicted;
    });
  });
}

/// Whether a neighbour that passed, and differs only in its values, speaks against an explanation.
bool is_refuted_by_other_values(const Explanation& explanation, const Trigger& trigger,
                                Subject& subject, const CaseOptions& options) {
  return std::ranges::any_of(members_of(trigger.conditions()), [&](std::size_t condition) {
    return !is_of_call(condition) &&
           std::ranges::any_of(trigger.witnesses_of(condition), [&](const Case& c) {
             return try_on_pass(explanation, c, subject, options) == Pass::refutes;
           });
  });
}

/// The cases on which an explanation is tried. A fault may be in one code path alone, so it need
/// hold only on the first kind.
struct OtherCases {
  std::vector<Case> on_path;  // they meet the trigger, apart perhaps from its conditions on values
  std::vector<Case> off_path;
};

OtherCases other_cases(const Case& c, const Conditions& trigger, const Capabilities& subject) {
  Conditions path;
  for (const std::size_t n : members_of(trigger)) path[n] = is_of_call(n);
  OtherCases others;
  std::size_t lacking = kCasesInside;
  for (Case& other : at_other_lengths(c, subject)) {
    const Conditions met = conditions_of(other);
    if (includes(met, trigger) && lacking > 0) --lacking;
    (includes(met, path) ? others.on_path : others.off_path).push_back(std::move(other));
  }
  std::ranges::move(inside_trigger(c, trigger, subject, lacking),
                    std::back_inserter(others.on_path));
  return others;
}

/// Zeros, NaN and stale values fit many faults, so an explanation of them must foresee the other
/// failures with this trigger too, and reproduce one.
bool foresees(const Explanation& explanation, const std::vector<Case>& fellows, Subject& subject,
              const CaseOptions& options) {
  auto tallies = agreements({explanation}, fellows, subject, options);
  if (!tallies) return false;
  Tally& tally = tallies->front();
  return tally[Agreement::contradiction] == 0 &&
         (tally[Agreement::wrong_alike] > 0 || tally[Agreement::wrong_differently] == 0);
}

/// The further tests of an explanation of zeros, NaN or stale values.
bool is_borne_out(const Explanation& explanation, bool is_confined, const Context& context,
                  Subject& subject, const CaseOptions& options) {
  if (is_confined ? !accounts_for_a_condition(explanation, context.trigger, subject, options)
                  : is_refuted_by_other_values(explanation, context.trigger, subject, options)) {
    return false;
  }
  // Stale values fit whatever the kernel gave, so they get the harder test.
  const bool is_stale = explanation.model.marks_unknown;
  return foresees(explanation, is_stale ? context.others : context.fellows, subject, options);
}

/// Keeps the explanations that best predict what the subject does in other cases. A real fault
/// seldom has exactly the model's edges, so one that fails differently in another case stays, as
/// long as it reproduces as many other failures, and the case itself is distinctive.
std::vector<Explanation> confirm(const std::vector<Explanation>& found, const Case& c,
                                 const Context& context, const FaultMatcher& matcher,
                                 Subject& subject, const CaseOptions& options) {
  if (found.empty()) return {};
  const OtherCases others =
      other_cases(c, context.trigger.conditions(), subject.info().capabilities);
  auto on_path = agreements(found, others.on_path, subject, options);
  auto off_path = agreements(found, others.off_path, subject, options);
  if (!on_path || !off_path) return {};

  const bool is_distinctive = matcher.is_distinctive();
  const bool is_blank = matcher.has_blank_errors();
  // One that holds everywhere is better than one that needs the trigger.
  std::map<std::pair<bool, int>, std::vector<Explanation>> ranked;
  for (std::size_t n = 0; n < found.size(); ++n) {
    Tally& on = (*on_path)[n];
    Tally& off = (*off_path)[n];
    const int misses = on[Agreement::wrong_differently];
    const int alike = on[Agreement::wrong_alike];
    const int allowed = is_distinctive ? alike + off[Agreement::wrong_alike] : 0;
    if (on[Agreement::contradiction] > 0 || misses > allowed) continue;
    const int all_misses = misses + off[Agreement::wrong_differently];
    const bool is_confined = off[Agreement::contradiction] > 0 || all_misses > allowed;
    if (is_confined && alike < kLeastReproduced) continue;
    const bool is_weak = is_blank || found[n].model.marks_unknown;
    if (is_weak && !is_borne_out(found[n], is_confined, context, subject, options)) continue;
    ranked[{is_confined, is_confined ? misses : all_misses}].push_back(found[n]);
  }
  return ranked.empty() ? std::vector<Explanation>{} : ranked.begin()->second;
}

/// There is nothing to look for if a finding has shown the cause, or if the numbers are an accident
/// of the schedule or of garbage, which no model can explain.
bool needs_no_search(const CaseResult& result) {
  return !result.diagnosis.causes.empty() ||
         std::ranges::any_of(result.findings, [](const Finding& f) {
           return f.check == Check::race || f.check == Check::uninitialised;
         });
}

}  // namespace

std::vector<Explanation> search_for_causes(const TestCase& test, const Context& context,
                                           Subject& subject, const CaseOptions& options,
                                           CaseResult& result) {
  if (needs_no_search(result)) return {};
  const JudgedCase again(test, subject, options, Deviations::compute);
  if (!again.result.is_suspect()) {
    result.notes.emplace_back("it did not fail when it was run again");
    return {};
  }
  FaultMatcher matcher(again.judge.value(), again.outputs, again.result.splits);
  if (!matcher.has_errors()) return {};
  result.diagnosis.searched = true;
  if (!test.generated &&
      (!matcher.is_distinctive() || why_degenerate(test.setup.problem, again.inputs))) {
    return {};
  }

  std::vector<Explanation> found = matcher.explain();
  // Stale values fit NaN too, and would win where the arithmetic that gives it is in one path
  // alone.
  const auto fault_of = [](const Explanation& e) { return e.model.fault; };
  if (std::ranges::count(found, Fault::empty_row_nan, fault_of) > 0) {
    std::erase_if(found, [](const Explanation& e) { return e.model.marks_unknown; });
  }
  if (test.generated) {
    found = confirm(found, *test.generated, context, matcher, subject, options);
  }
  name_in(result, found, *again.judge);
  return result.diagnosis.causes.empty() ? std::vector<Explanation>{} : found;
}

void match_causes(const TestCase& test, Subject& subject, const CaseOptions& options,
                  const std::vector<Explanation>& known, CaseResult& result) {
  if (needs_no_search(result)) return;
  const JudgedCase again(test, subject, options, Deviations::compute);
  FaultMatcher matcher(again.judge.value(), again.outputs, again.result.splits);
  name_in(result, matcher.explain(known), *again.judge);
}

}  // namespace attncheck
