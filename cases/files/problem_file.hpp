// A user's saved tensors, as a problem.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cases/files/arrays.hpp"
#include "cases/files/file_layout.hpp"
#include "oracle/options.hpp"

namespace attncheck {

/// What the tensors cannot say for themselves.
struct FileOptions {
  std::optional<Layout> layout;  // bshd, unless there are three axes
  OptionValues values;
  std::optional<DType> dtype;
  Index rows = 0;  // that will be judged, if not all
};

struct ProblemFile {
  Problem problem;
  Inputs inputs;  // finite, and rounded to the problem's type
  Outputs outputs;
  std::vector<std::string> notes;  // what was ignored or changed on the way
  FileLayout layout;
  std::optional<DType> narrower;    // that the kernel may have had, if its type was taken as fp32
  std::string reading;              // the sizes, type and masks that were found, as a note
  std::vector<std::string> doubts;  // why right outputs would not show what the user meant them to
};

enum class SavedOutputs : std::uint8_t { read, skip };

/// Reads a problem from a tensor file. Throws InputError, naming the tensor at fault.
ProblemFile read_problem_file(const std::filesystem::path& path, const FileOptions& options,
                              SavedOutputs saved);

/// Reads a problem from arrays that are already in memory. `ignored` names those that were left
/// out.
ProblemFile read_problem(Arrays arrays, const FileOptions& options,
                         std::vector<std::string> ignored = {});

/// Throws the InputError that read_problem() would for these sizes. Only the offsets of a packed
/// batch need their values.
void validate_sizes(Arrays arrays, const FileOptions& options);

/// What to tell a user whose four axes may be in PyTorch's order.
std::string layout_advice();

}  // namespace attncheck
