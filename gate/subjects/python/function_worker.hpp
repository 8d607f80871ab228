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

/// What the command line asks for. An empty field is left to the function.
struct FunctionDevice {
  std::string name;  // "cuda" or "emulator"
  std::string architecture;
};

/// A worker that dies is replaced for the next case. Throws InputError if the function cannot be
/// loaded, and Unavailable if Python, a package or the device is missing.
std::unique_ptr<Subject> open_function_worker(const FunctionName& function,
                                              const FunctionDevice& device,
                                              const ptxemu::Settings& settings);

}  // namespace attncheck
