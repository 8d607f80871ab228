// Which of a file's tensors are read, and what is known before they are.
#pragma once

#include "cases/files/problem_file.hpp"

namespace attncheck {

struct SavedTensors {
  Arrays arrays;  // under the names that the user gave them
  std::vector<std::string> ignored;
  std::vector<std::string> unjudged;  // a sentence for each ignored tensor that seems an output
};

/// Reads the tensors that are operands. Throws TooMuchWork from their headers alone.
SavedTensors load_tensor_file(const std::filesystem::path& path, const FileOptions& options);

}  // namespace attncheck
