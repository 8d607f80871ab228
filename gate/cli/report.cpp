#include "gate/cli/reporting.hpp"
#include "results/report_json.hpp"
#include "results/shards.hpp"

namespace attncheck::cli {

Status report(const ReportCommand& command) {
  for (const std::string& path : command.reports) refuse_to_overwrite(path, command.report);
  // Before anything is refused, so that an earlier merge is not left to be taken for this one.
  clear_output(command.report);
  std::vector<ReportFile> files;
  files.reserve(command.reports.size());
  for (const std::string& path : command.reports) files.push_back({path, read_report(path)});
  Report whole = merge_shards(std::move(files));
  const Reporter reporter(command.report, whole);
  return reporter.finish(std::move(whole));
}

}  // namespace attncheck::cli
