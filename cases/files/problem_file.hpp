// A user's saved tensors, as a problem.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cases/conventions.hpp"
#include "cases/files/operand_arrays.hpp"
#include "oracle/options.hpp"

namespace attncheck {

class SavedCache;

/// The command that a file is read for. Only `check` reads its outputs.
enum class Purpose : std::uint8_t { check, reference, run };

/// When K and V are left as they were saved, to be read in slices; see slices.hpp. That is never
/// done for a subject, with gradients, with dropout or for a sample of rows.
enum class Slicing : std::uint8_t { if_large, always, never };

/// What the tensors cannot say for themselves, and what is wanted of them.
struct FileOptions {
  std::optional<Layout> layout;  // bshd, unless there are three axes
  OptionValues values;
  std::optional<DType> dtype;
  Index rows = 0;           // that will be judged, if not all
  Conventions conventions;  // which the LSE of a merge's parts follows
  Purpose purpose = Purpose::check;
  Slicing slicing = Slicing::if_large;
  bool screens_cache = true;  // if it is read in slices, its values are first checked as a whole
};

struct ProblemFile {
  Problem problem;
  Inputs inputs;  // finite, rounded to the problem's types, and multiplied by their descales
  Outputs outputs;
  std::vector<std::string> notes;  // what was ignored or changed on the way
  FileLayout layout;
  std::vector<Index> bias_axes;     // as it was saved
  std::optional<DType> narrower;    // that the kernel may have had, if its type was taken as fp32
  std::string reading;              // the sizes, type and masks that were found, as a note
  std::vector<std::string> doubts;  // why right outputs would not show what the user meant them to
  std::shared_ptr<const SavedCache> cache;  // only if it is read in slices; `inputs` lack K and V
};

/// Reads a problem from a tensor file. Throws InputError, naming the tensor at fault.
ProblemFile read_problem_file(const std::filesystem::path& path, const FileOptions& options);

/// Reads a problem from arrays that are already in memory. `ignored` names those that were left
/// out.
ProblemFile read_problem(Arrays arrays, const FileOptions& options,
                         std::vector<std::string> ignored = {});

/// Throws the InputError that read_problem() would for these sizes. Only the arrays of integers
/// need their values.
void validate_sizes(Arrays arrays, const FileOptions& options);

}  // namespace attncheck
