#include <malloc.h>

#include "gate/cli/reporting.hpp"
#include "gate/run/saved.hpp"
#include "results/text.hpp"

namespace attncheck::cli {

Status check(const CheckCommand& command) {
  // What a thread frees in an arena of its own is never given back, and would add to the peak.
  mallopt(M_ARENA_MAX, 1);
  const Reporter reporter(command.report, {});
  const ProblemOptions& options = command.problem;
  std::vector<std::string> words{"check", command.file};
  words.insert(words.end(), options.words.begin(), options.words.end());
  if (options.file.rows != 0) {
    words.insert(words.end(), {"--rows", std::to_string(options.file.rows)});
  }
  std::string printed;
  // A diagnosis can take minutes, so the verdict is out before it starts.
  const auto show_verdict = [&](const Report& report) {
    printed = format_opening(report);
    std::ignore = std::fputs(printed.c_str(), stdout);
    std::ignore = std::fflush(stdout);
    reporter.save(report);
  };
  const SavedOutputsCheck saved{.name = command.file,
                                .device = "saved outputs; no kernel was run",
                                .file = options.file,
                                .conventions = options.conventions,
                                .options = {.profile = options.profile, .rows = options.file.rows},
                                .replay = command_line(words, options.profile),
                                .diagnose = command.diagnose,
                                .judged = show_verdict};
  const auto load = [&] { return load_tensor_file(command.file, options.file); };
  Report report = check_saved(load, saved);
  return reporter.finish(std::move(report), printed);
}

}  // namespace attncheck::cli
