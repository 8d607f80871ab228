// The end that run and check share.

#include <fmt/core.h>

#include "gate/cli/commands.hpp"
#include "oracle/atomic_write.hpp"
#include "results/report_json.hpp"
#include "results/text.hpp"

namespace attncheck::cli {
namespace {

std::filesystem::path report_path(const std::string& folder) {
  return std::filesystem::path(folder) / "report.json";
}

}  // namespace

void begin_report(const ReportOptions& options) {
  if (!options.out) return;
  create_folder(*options.out);
  std::filesystem::remove(report_path(*options.out));
}

Status finish_report(Report report, const ReportOptions& options) {
  report.versions["attncheck"] = ATTNCHECK_VERSION;
  fmt::print("{}", format_report(report, options.verbose));
  if (options.out) write_report_json(report, report_path(*options.out));

  const Verdict verdict = report.verdict();
  if (verdict == Verdict::pass) return Status::pass;
  return verdict == Verdict::fail ? Status::fail : Status::undecided;
}

std::string command_line(const std::vector<std::string>& words) {
  std::string line = "attncheck";
  for (const std::string& word : words) line += fmt::format(" {}", shell_word(word));
  return line;
}

}  // namespace attncheck::cli
