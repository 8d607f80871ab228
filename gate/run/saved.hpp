// Judges outputs that a user saved, and diagnoses them if they are wrong.
#pragma once

#include "cases/files/tensor_file.hpp"
#include "gate/run/saved_case.hpp"

namespace attncheck {

/// `load` is called again if other readings of the tensors are tried, so that they need not be
/// held meanwhile. Throws InputError if they cannot be read as the options say, if they include no
/// output, or if the verdict hangs on a type that they leave open.
Report check_saved(const std::function<SavedTensors()>& load, const SavedOutputsCheck& check);

}  // namespace attncheck
