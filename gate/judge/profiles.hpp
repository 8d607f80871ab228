// Says whether outputs that fail are those of a correct kernel which rounds in more places.
#pragma once

#include "gate/judge/judge.hpp"

namespace attncheck {

/// Notes in the result's diagnosis the wider profiles that accept the outputs. It names one of them
/// only if a model that rounds as it admits has the same error. `criteria` gives what each profile
/// holds the outputs to.
void find_profiles(const Judge& judge, const Outputs& observed,
                   const std::function<Criteria(Profile)>& criteria, CaseResult& result);

/// Takes back the profile that a diagnosis names, if it also names a cause that is no such
/// rounding.
void drop_contradicted_profile(Diagnosis& diagnosis);

}  // namespace attncheck
