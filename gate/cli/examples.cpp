#include <fmt/format.h>

#include "gate/cli/commands.hpp"
#include "gate/tools/worked_examples.hpp"
#include "support/atomic_write.hpp"

namespace attncheck::cli {

Status examples(const std::optional<std::string>& out) {
  const WorkedExamples worked = compute_worked_examples();
  fmt::print("{}\n{}\n", worked.summary,
             worked.passed ? "PASS: 1 to 4 splits agree, in values and in gradients"
                           : "FAIL: a check did not hold; the JSON files have the errors");

  const std::filesystem::path folder = out.value_or(".");
  write_atomically(folder / "boundary_cases.json", {worked.boundary_cases});
  write_atomically(folder / "training_checks.json", {worked.training_checks});
  fmt::print("wrote boundary_cases.json and training_checks.json to {}\n", folder.string());
  return worked.passed ? Status::pass : Status::fail;
}

}  // namespace attncheck::cli
