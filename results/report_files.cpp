#include "results/report_files.hpp"

#include <span>

#include "results/report_json.hpp"
#include "support/atomic_write.hpp"

namespace attncheck {
namespace {

constexpr const char* kCoverageFile = "coverage.lcov";

constexpr std::array kFiles{std::pair("report.html", &report_html),
                            std::pair("junit.xml", &junit_xml),
                            std::pair("report.json", &report_json)};

}  // namespace

void write_report_files(const Report& report, const std::filesystem::path& folder) {
  try {
    if (!report.code.lines.empty()) {
      write_atomically(folder / kCoverageFile, {lcov_text(report.code)});
    }
    for (const auto& [name, render] : kFiles) write_atomically(folder / name, {render(report)});
  } catch (const std::exception&) {
    // They would tell of a pass that report.json does not have.
    std::error_code ignored;
    for (const auto& file : std::span(kFiles).first(2)) {
      std::filesystem::remove(folder / file.first, ignored);
    }
    std::filesystem::remove(folder / kCoverageFile, ignored);
    throw;
  }
}

void remove_report_files(const std::filesystem::path& folder) {
  for (const auto& file : kFiles) std::filesystem::remove(folder / file.first);
  std::filesystem::remove(folder / kCoverageFile);
}

}  // namespace attncheck
