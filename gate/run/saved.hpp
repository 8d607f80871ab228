// Judges outputs that a user saved, and diagnoses them if they are wrong.
#pragma once

#include "gate/run/run.hpp"

namespace attncheck {

struct SavedOutputsCheck {
  std::string name;    // of the file, or whatever stands for the subject in the report
  std::string device;  // likewise, for the device
  Conventions conventions;
  CaseOptions options;
  std::string replay;
};

/// Throws InputError if the file has no outputs, or if the verdict hangs on a type that it leaves
/// open.
Report check_saved(ProblemFile file, const SavedOutputsCheck& check);

}  // namespace attncheck
