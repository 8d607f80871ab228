#include "gate/cli/reporting.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "results/baseline.hpp"
#include "results/report_files.hpp"
#include "results/report_json.hpp"
#include "results/text.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {

Reporter::Reporter(const ReportOptions& options, const Report& start)
    : options_(options), folder_(clear_output(options)) {
  if (options.baseline) check_comparable(baseline_.emplace(read_report(*options.baseline)), start);
}

void Reporter::complete(Report& report) const {
  report.versions.emplace("attncheck", ATTNCHECK_VERSION);
  if (!baseline_) return;
  report.baseline = compare_with_baseline(*baseline_, report);
  report.baseline->file = options_.baseline.value();
}

void Reporter::save(Report report) const {
  if (!options_.out) return;
  complete(report);
  write_report_files(report, *options_.out);
}

Status Reporter::finish(Report report, std::string_view printed) const {
  complete(report);
  std::string text = format_report(report, options_.verbose);
  if (text.starts_with(printed)) text.erase(0, printed.size());
  // Whichever of the two cannot be written, the other is not lost.
  std::ignore = std::fputs(text.c_str(), stdout);
  if (options_.out) write_report_files(report, *options_.out);
  return status_of(report.outcome());
}

void refuse_to_overwrite(const std::string& report, const ReportOptions& options) {
  std::error_code absent;
  if (options.out &&
      std::filesystem::equivalent(report_file(report), report_file(*options.out), absent)) {
    throw InputError("--out {} would replace {}, which is read; give it another folder",
                     *options.out, report_file(report).string());
  }
}

std::unique_ptr<OutputFolder> clear_output(const ReportOptions& options) {
  if (!options.out) return nullptr;
  if (options.baseline) refuse_to_overwrite(*options.baseline, options);
  return std::make_unique<OutputFolder>(*options.out);
}

Status status_of(Verdict verdict) {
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
