// A user may accept a known finding of the sanitizer with a rule such as "race:mine.cu:42".
#pragma once

#include "results/report.hpp"

namespace attncheck {

/// Throws InputError unless the rule has the form KIND:FILE:LINE.
void validate_acceptance(std::string_view rule);

/// Whether the finding is of the rule's kind, and one of its sites is on the rule's line.
bool accepts(std::string_view rule, const Finding& finding);

/// Moves the findings that a rule accepts to the end of `accepted`, unless they are there already.
void set_aside(const std::vector<std::string>& rules, std::vector<Finding>& findings,
               std::vector<Finding>& accepted);

}  // namespace attncheck
