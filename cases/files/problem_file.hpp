// A user's saved tensors, as a problem.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "oracle/problem.hpp"

namespace attncheck {

/// What the tensors cannot say for themselves.
struct FileOptions {
  Layout layout = Layout::bshd;
  Causal causal = Causal::none;
  std::optional<double> scale;
  Window window;
  double softcap = 0;
  std::optional<DType> dtype;
};

struct ProblemFile {
  Problem problem;
  Inputs inputs;  // finite, and rounded to the problem's type
  PerOutput<std::optional<Tensor>> outputs;
  std::vector<std::string> notes;  // what was ignored or changed on the way
};

enum class SavedOutputs : std::uint8_t { read, skip };

/// Throws InputError, naming the tensor at fault.
ProblemFile read_problem_file(const std::filesystem::path& path, const FileOptions& options,
                              SavedOutputs saved);

}  // namespace attncheck
