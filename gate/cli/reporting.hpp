// What the commands that give a report share: its files, its baseline and its exit status.
#pragma once

#include "gate/cli/commands.hpp"
#include "results/output_folder.hpp"

namespace attncheck::cli {

class Reporter {
 public:
  /// Takes and clears the output folder, and reads the baseline. `start` needs only its seed and
  /// shard.
  Reporter(const ReportOptions& options, const Report& start);

  /// Null if there is none.
  [[nodiscard]] const OutputFolder* folder() const { return folder_.get(); }

  /// Writes the files, if there is a folder for them.
  void save(Report report) const;

  /// Prints the report, writes its files, and returns the exit status. If its text starts with what
  /// has been `printed` already, that is not repeated.
  [[nodiscard]] Status finish(Report report, std::string_view printed = {}) const;

 private:
  void complete(Report& report) const;

  const ReportOptions& options_;
  std::unique_ptr<OutputFolder> folder_;
  std::optional<Report> baseline_;
};

/// Throws InputError if writing to the output folder would replace this report.
void refuse_to_overwrite(const std::string& report, const ReportOptions& options);

/// Removes an earlier report from the output folder, unless it is the baseline. Gives null if no
/// folder was asked for.
std::unique_ptr<OutputFolder> clear_output(const ReportOptions& options);

Status status_of(Verdict verdict);

}  // namespace attncheck::cli
