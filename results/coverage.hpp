// What a verdict covers, worked out from the cases that ran.
#pragma once

#include "results/report.hpp"

namespace attncheck {

/// One sentence for each reason why a claim that the user made has no passing case. It is empty
/// unless the report is of a whole suite. A failure among the `known` cases counts as a pass.
std::vector<std::string> unmet_claims(const Report& report, const std::set<std::string>& known);

/// Sentences that say what the verdict does not cover. They end the text, and head the page.
std::vector<std::string> limits_of(const Report& report);

}  // namespace attncheck
