#include "gate/judge/profiles.hpp"

#include "gate/judge/roundings.hpp"
#include "results/failure_groups.hpp"

namespace attncheck {
namespace {

// `eager` is the tighter of the two that admit a score in 16 bits.
constexpr std::array kTightestFirst{Profile::relaxed, Profile::loose, Profile::eager,
                                    Profile::half};

std::set<Profile> accepting_profiles(const Judge& judge, const Outputs& observed,
                                     const std::function<Criteria(Profile)>& criteria,
                                     const CaseResult& result) {
  if (!std::ranges::all_of(result.findings, is_about_rounding, &Finding::check)) return {};
  const Problem& problem = judge.problem();
  // The rows beyond a sample are held to the range too, and this judge does not have them.
  if (problem.sampled() && std::ranges::count(result.findings, Check::range, &Finding::check) > 0) {
    return {};
  }
  const bool forward_is_wrong = is_forward_wrong(result);

  std::set<Profile> accepting;
  for (const Profile profile : kTightestFirst) {
    if (profile == judge.profile() || !admits(profile, judge.profile())) continue;
    // These add nothing for this type, or for this pass.
    const bool idle =
        (profile == Profile::half && problem.narrow_type() != DType::fp16) ||
        (profile == Profile::eager && problem.narrow_type() == DType::fp32) ||
        (profile == Profile::loose && (problem.dtype == DType::fp32 || forward_is_wrong));
    const auto accepts = [&] {
      const Judge looser(problem, judge.inputs(), judge.conventions(), criteria(profile));
      return looser.verdict_on(observed).is_accepted();
    };
    if (std::ranges::any_of(accepting, [&](Profile p) { return admits(profile, p); }) ||
        (!idle && accepts())) {
      accepting.insert(profile);
    }
  }
  return accepting;
}

}  // namespace

void find_profiles(const Judge& judge, const Outputs& observed,
                   const std::function<Criteria(Profile)>& criteria, CaseResult& result) {
  Diagnosis& diagnosis = result.diagnosis;
  diagnosis.accepted_by = accepting_profiles(judge, observed, criteria, result);
  if (diagnosis.accepted_by.empty()) return;
  const Rounding* rounding = rounding_behind(judge, observed, result);
  if (rounding == nullptr) return;
  const auto* profile = std::ranges::find_if(kTightestFirst, [&](Profile p) {
    return diagnosis.accepted_by.contains(p) && admits(p, rounding->profile);
  });
  if (profile == kTightestFirst.end()) return;
  diagnosis.accepted_under = *profile;
  diagnosis.rounding = rounding->description;
}

void drop_contradicted_profile(Diagnosis& diagnosis) {
  const auto rounding =
      std::ranges::find(all_roundings(), diagnosis.rounding, &Rounding::description);
  if (diagnosis.causes.empty() || rounding == all_roundings().end()) return;
  const auto is_named = [&](Fault fault) {
    return std::ranges::count(diagnosis.causes, info_of(fault).name, &Cause::name) > 0;
  };
  if (std::ranges::any_of(rounding->faults, is_named)) return;
  diagnosis.accepted_under.reset();
  diagnosis.rounding.clear();
}

}  // namespace attncheck
