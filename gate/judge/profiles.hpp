#pragma once

#include "gate/judge/judge.hpp"

namespace attncheck {

/// The tightest profile that accepts outputs which `result` holds suspect under `failed`.
/// `criteria` gives what each profile holds them to.
std::optional<Profile> accepting_profile(const Judge& judge, const Outputs& observed,
                                         const CaseResult& result, Profile failed,
                                         const std::function<Criteria(Profile)>& criteria);

}  // namespace attncheck
