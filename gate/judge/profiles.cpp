#include "gate/judge/profiles.hpp"

namespace attncheck {

std::optional<Profile> accepting_profile(const Judge& judge, const Outputs& observed,
                                         const CaseResult& result, Profile failed,
                                         const std::function<Criteria(Profile)>& criteria) {
  if (!std::ranges::all_of(result.findings, is_about_rounding, &Finding::check)) {
    return std::nullopt;
  }
  const Problem& problem = judge.problem();
  // The rows beyond a sample are held to the range too, and this judge does not have them.
  if (problem.sampled() && std::ranges::count(result.findings, Check::range, &Finding::check) > 0) {
    return std::nullopt;
  }
  const bool forward_is_wrong = result.is_suspect(Operand::o) || result.is_suspect(Operand::lse);

  // `eager` is the tighter of the two that admit a score in 16 bits.
  for (const Profile profile : {Profile::relaxed, Profile::loose, Profile::eager, Profile::half}) {
    // Skip those that add nothing for this type, or for this pass.
    const bool idle =
        (profile == Profile::half && problem.dtype != DType::fp16) ||
        (profile == Profile::eager && problem.dtype == DType::fp32) ||
        (profile == Profile::loose && (problem.dtype == DType::fp32 || forward_is_wrong));
    if (profile == failed || !admits(profile, failed) || idle) continue;
    const Judge looser(problem, judge.inputs(), judge.conventions(), criteria(profile));
    if (looser.verdict_on(observed).is_accepted()) return profile;
  }
  return std::nullopt;
}

}  // namespace attncheck
