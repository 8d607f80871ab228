#include "gate/cli/reporting.hpp"
#include "gate/run/saved.hpp"
#include "results/text.hpp"

namespace attncheck::cli {

Status check(const CheckCommand& command) {
  const Reporter reporter(command.report, {});
  const ProblemOptions& options = command.problem;
  std::vector<std::string> words{"check", command.file};
  words.insert(words.end(), options.words.begin(), options.words.end());
  if (options.file.rows != 0) {
    words.insert(words.end(), {"--rows", std::to_string(options.file.rows)});
  }
  const SavedOutputsCheck saved{command.file,
                                "saved outputs; no kernel was run",
                                options.conventions,
                                {.profile = options.profile, .rows = options.file.rows},
                                command_line(words, options.profile)};
  return reporter.finish(
      check_saved(read_problem_file(command.file, options.file, SavedOutputs::read), saved));
}

}  // namespace attncheck::cli
