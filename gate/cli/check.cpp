#include "gate/cli/commands.hpp"
#include "gate/saved.hpp"
#include "results/text.hpp"

namespace attncheck::cli {

Status check(const CheckCommand& command) {
  begin_report(command.report);
  const ProblemOptions& options = command.problem;
  const ProblemFile file = read_problem_file(command.file, options.file, SavedOutputs::read);
  CaseResult result = judge_saved(file, options.conventions, options.profile);

  std::vector<std::string> words{"check", command.file};
  words.insert(words.end(), options.words.begin(), options.words.end());
  result.replay = command_line(words, options.profile);

  Report report{.command = "check", .subject = command.file, .profile = options.profile};
  report.device.name = "saved outputs; no kernel was run";
  report.cases.push_back(std::move(result));
  return finish_report(std::move(report), command.report);
}

}  // namespace attncheck::cli
