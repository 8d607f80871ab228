#pragma once

#include <stdexcept>
#include <string>

#include "attncheck.h"
#include "gate/subjects/cuda/worker/imports.hpp"

namespace attncheck::worker {

class BadLibrary : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A loaded subject. The optional functions may be null.
struct Library {
  attncheck_declaration declaration{};
  decltype(&attncheck_forward) forward = nullptr;
  decltype(&attncheck_backward) backward = nullptr;
  decltype(&attncheck_workspace_bytes) workspace_bytes = nullptr;
  decltype(&attncheck_split_count) split_count = nullptr;
};

/// Throws BadLibrary, saying what to do.
Library load_library(const std::string& path, const Imports& imports);

}  // namespace attncheck::worker
