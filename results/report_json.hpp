#pragma once

#include <filesystem>

#include "results/model.hpp"

namespace attncheck {

/// The version of schemas/report.schema.json. Fields may be added without changing it.
inline constexpr int kReportSchemaVersion = 1;

/// Throws InputError if the file cannot be written.
std::string report_json(const Report& report);

void write_report_json(const Report& report, const std::filesystem::path& path);

}  // namespace attncheck
