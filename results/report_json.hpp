// report.json, both ways. schemas/report.schema.json describes it.
#pragma once

#include <filesystem>

#include "results/report.hpp"

namespace attncheck {

/// Fields may be added without changing it.
inline constexpr int kReportSchemaVersion = 1;

std::string report_json(const Report& report);

/// Reads a report of any version that has been released. Throws InputError if it is no report, or
/// contradicts itself.
Report parse_report(std::string_view text);

/// `path` is the file, or the folder that holds it.
Report read_report(const std::filesystem::path& path);

std::filesystem::path report_file(const std::filesystem::path& path);

}  // namespace attncheck
