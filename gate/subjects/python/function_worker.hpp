// Runs a Python function in a worker process, python/attncheck/_worker.py.
#pragma once

#include <filesystem>
#include <memory>

#include "gate/subjects/subject.hpp"

namespace attncheck {

struct FunctionName {
  std::filesystem::path file;
  std::string name;
};

/// Reads "mine.py:attention". Gives nothing if the text names no Python file, and throws InputError
/// if it names only the file.
std::optional<FunctionName> function_named(const std::string& text);

/// A worker that dies is replaced for the next case. `device` is PyTorch's name for it, or empty to
/// leave that to the function. Throws InputError if the function cannot be loaded, and Unavailable
/// if Python, a package or the device is missing.
std::unique_ptr<Subject> open_function_worker(const FunctionName& function,
                                              const std::string& device,
                                              const ptxemu::Settings& settings);

}  // namespace attncheck
