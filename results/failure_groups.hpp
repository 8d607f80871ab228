// One fault fails hundreds of cases. A report shows them as one group, and this says which they
// are.
#pragma once

#include "results/report.hpp"

namespace attncheck {

/// Whether O or LSE is suspect.
bool is_forward_wrong(const CaseResult& result);

/// Cases for which this is equal fail in the same way. Wrong numbers in one pass count as one way,
/// whichever check sees them.
std::string way_of_failing(const CaseResult& result);

/// "fails only with one query, and Sk a multiple of 64". Empty if no trigger is known.
std::string trigger_text(const Diagnosis& diagnosis);

/// The suspect cases that fail in the same way and have the same trigger.
using FailureGroup = std::vector<const CaseResult*>;

/// The largest group is first. In each, the cases of which most is known come first.
std::vector<FailureGroup> failure_groups(const Report& report);

}  // namespace attncheck
