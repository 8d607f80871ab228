#include "gate/run/claims.hpp"

namespace attncheck {

std::vector<Claim> claims_of(const SubjectInfo& subject) {
  const Capabilities& declared = subject.capabilities;
  std::vector<Claim> claims;
  for (const std::string& trait : declared_traits(declared)) {
    claims.push_back({trait, !declared.assumed.contains(trait)});
  }
  if (subject.is_function && declared.has(Feature::backward)) claims.push_back({kInferenceTrait});
  return claims;
}

void note_traits(const Case& c, const std::vector<Claim>& claims, CaseResult& result) {
  std::set<std::string> traits = traits_of(c);
  // A pass speaks for an output only if its checks could have seen an error there.
  const auto shows = [&](const auto& wanted) {
    return result.verdict != Verdict::pass ||
           std::ranges::any_of(result.tensors, [&](const TensorResult& tensor) {
             return wanted(tensor.output) && tensor.sight == Sight::sighted;
           });
  };
  if (shows([](Operand output) { return output == Operand::lse; })) {
    traits.insert(trait_of(Feature::lse));
  }
  if (result.backward && shows(is_gradient)) traits.insert(trait_of(Feature::backward));
  for (const auto& [gradient, feature] : {std::pair{Operand::dbias, Feature::bias_gradient},
                                          std::pair{Operand::dsinks, Feature::sink_gradient}}) {
    const auto is_it = [wanted = gradient](Operand output) { return output == wanted; };
    if (result.backward && has_operand(c.problem, gradient) && shows(is_it)) {
      traits.insert(trait_of(feature));
    }
  }
  if (result.backward && c.problem.dropout == 0) traits.insert(kInferenceTrait);
  for (const Claim& claim : claims) {
    if (traits.contains(claim.trait) && !result.declined.contains(claim.trait)) {
      result.traits.insert(claim.trait);
    }
  }
}

}  // namespace attncheck
