// Results as a person reads them.
#pragma once

#include <string>
#include <string_view>

#include "results/report.hpp"
#include "support/text.hpp"

namespace attncheck {

/// The text that a command prints. With `all`, every case is shown. Otherwise passing cases are
/// only counted, unless there are few, and a long list of others is cut short.
std::string format_report(const Report& report, bool all);

/// The start of the text of a `check`: its verdict and findings, which a diagnosis does not change.
std::string format_opening(const Report& report);

/// Sentences on what the failures have in common: their triggers, their causes and a profile.
std::vector<std::string> failure_summary(const Report& report);

/// The verdict's lines. They have not been through printable().
std::string format_conclusion(const Report& report);

/// An attncheck command with these words, quoted for a shell.
std::string command_line(const std::vector<std::string>& words, Profile profile);

}  // namespace attncheck
