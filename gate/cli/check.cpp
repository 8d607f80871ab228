#include "gate/cli/reporting.hpp"
#include "gate/run/saved.hpp"
#include "results/text.hpp"

namespace attncheck::cli {

Status check(const CheckCommand& command) {
  const Reporter reporter(command.report, {});
  const ProblemOptions& options = command.problem;
  CaseResult result = judge_saved(read_problem_file(command.file, options.file, SavedOutputs::read),
                                  options.conventions, options.profile, options.file.rows);

  std::vector<std::string> words{"check", command.file};
  words.insert(words.end(), options.words.begin(), options.words.end());
  if (options.file.rows != 0) {
    words.insert(words.end(), {"--rows", std::to_string(options.file.rows)});
  }
  result.replay = command_line(words, options.profile);

  Report report{.command = "check", .subject = command.file, .profile = options.profile};
  report.device.name = "saved outputs; no kernel was run";
  report.cases.push_back(std::move(result));
  return reporter.finish(std::move(report));
}

}  // namespace attncheck::cli
