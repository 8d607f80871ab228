// One case's result as a person reads it. Nothing here has been through printable().
#pragma once

#include "results/report.hpp"

namespace attncheck {

std::string in_capitals(Verdict verdict);

/// "under --profile half, which admits fp16 accumulators"
std::string format_profile(Profile profile, std::string_view roundings);

/// The findings at source lines that have been printed. Each is printed once, whichever threads and
/// template instances it recurs in.
using ShownFindings = std::set<std::string>;

/// Its verdict and findings, which a diagnosis does not change.
std::string format_verdict(const CaseResult& result, ShownFindings& shown);

/// Those and its diagnosis.
std::string format_case(const CaseResult& result, ShownFindings& shown);

}  // namespace attncheck
