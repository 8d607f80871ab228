// Ties what a subject declares to the cases that exercised it.
#pragma once

#include "gate/run/test_case.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

std::vector<Claim> claims_of(const SubjectInfo& subject);

/// Sets the result's traits: the claims that made a difference to its calls.
void note_traits(const Case& c, const std::vector<Claim>& claims, CaseResult& result);

}  // namespace attncheck
