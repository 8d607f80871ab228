// What the commands that report share.

#include <fmt/core.h>
#include <unistd.h>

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

void show_progress(std::size_t done, std::size_t total, std::string_view what) {
  static const bool kIsTerminal = isatty(STDERR_FILENO) != 0;
  if (!kIsTerminal) return;
  constexpr std::size_t kWidth = 30;
  fmt::print(stderr, "\r[{:<{}}] {}/{} {}", std::string(kWidth * done / total, '#'), kWidth, done,
             total, what);
  if (done == total) fmt::print(stderr, "\r\033[K");
}

}  // namespace attncheck::cli
