// The files that --out receives.
#pragma once

#include <filesystem>

#include "results/report.hpp"

namespace attncheck {

/// It has a failure or an error exactly when the report's outcome is not a pass.
std::string junit_xml(const Report& report);

/// One page that needs nothing else.
std::string report_html(const Report& report);

/// Each appears whole or not at all, and report.json last. Throws InputError.
void write_report_files(const Report& report, const std::filesystem::path& folder);

/// So that they cannot be taken for a later run's.
void remove_report_files(const std::filesystem::path& folder);

}  // namespace attncheck
