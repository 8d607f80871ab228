#include <fmt/ranges.h>

#include <cmath>

#include "cases/files/arrays.hpp"
#include "cases/files/writers.hpp"
#include "gate/cli/commands.hpp"
#include "gate/judge/judge.hpp"
#include "gate/judge/solution.hpp"
#include "oracle/exact.hpp"
#include "results/text.hpp"

namespace attncheck::cli {

Status reference(const ReferenceCommand& command) {
  check_output_path(command.output);
  std::error_code absent;
  if (std::filesystem::equivalent(command.file, command.output, absent)) {
    throw InputError("the output would overwrite the input {}", command.file);
  }
  FileOptions options = command.problem.file;
  options.conventions = command.problem.conventions;
  options.purpose = Purpose::reference;
  if (command.exact) options.slicing = Slicing::never;
  const ProblemFile file = read_problem_file(command.file, options);

  // The exact tier goes first, since it may refuse the size.
  std::optional<Outputs> exact;
  if (command.exact) exact = exact_attention(file.problem, file.inputs);
  Reference reference = reference_for(file, command.problem.profile);
  if (exact) reference.values = std::move(*exact);
  apply_conventions(file.problem, command.problem.conventions, reference);

  std::vector<std::string_view> names;
  std::vector<std::string> notes = file.notes;
  for (const Operand output : kOutputs) {
    if (!reference.values[output]) continue;
    names.push_back(name_of(output));
    if (const auto n = std::ranges::count(reference.bounds[output].values(), HUGE_VAL); n > 0) {
      notes.push_back(
          fmt::format("{} elements of {} have no bound, and get inf", n, name_of(output)));
    }
  }
  Arrays arrays = output_arrays(file, reference.values, "");
  arrays.merge(output_arrays(file, reference.bounds, "_bound"));
  write_arrays(command.output, arrays);

  fmt::print("wrote {} and their {} bounds to {}\n", fmt::join(names, ", "),
             types_text(file.problem), printable(command.output));
  for (const std::string& note : notes) fmt::print("  note: {}\n", printable(note));
  return Status::pass;
}

}  // namespace attncheck::cli
