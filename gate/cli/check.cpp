#include <fmt/format.h>

#include "gate/cli/commands.hpp"
#include "gate/judge/judge.hpp"
#include "oracle/errors.hpp"

namespace attncheck::cli {

Status check(const CheckCommand& command) {
  begin_report(command.report);
  const ProblemFile file =
      read_problem_file(command.file, command.problem.file, SavedOutputs::read);
  const auto is_saved = [&](Output output) { return file.outputs[output].has_value(); };
  if (std::ranges::none_of(kOutputs, is_saved)) {
    throw InputError("{} has no outputs to judge: it needs o, lse, dq, dk or dv{}{}", command.file,
                     file.notes.empty() ? "" : "; ", fmt::join(file.notes, "; "));
  }

  CaseResult result{.id = "input", .family = "input", .problem = file.problem, .notes = file.notes};
  result.backward = std::ranges::any_of(kGradients, is_saved);
  for (const Output output : kOutputs) {
    if (is_saved(output) || output == Output::lse || (is_gradient(output) && !file.inputs.d_o)) {
      continue;
    }
    result.notes.push_back(
        fmt::format("{} is not in the file, and was not judged", symbol_of(output)));
  }
  const Problem& p = file.problem;
  if (p.used_queries() < p.queries || p.used_keys() < p.keys) {
    result.notes.emplace_back("the rows after the last sequence were not judged");
  }
  std::vector<std::string> words{"check", command.file};
  words.insert(words.end(), command.problem.words.begin(), command.problem.words.end());
  result.replay = command_line(words);

  Judge(p, file.inputs, command.problem.conventions).examine(file.outputs, result);
  decide(result, {}, false);
  Report report{.command = "check", .subject = command.file};
  report.device.name = "saved outputs; no kernel was run";
  report.cases.push_back(std::move(result));
  return finish_report(std::move(report), command.report);
}

}  // namespace attncheck::cli
