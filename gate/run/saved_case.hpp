// The verdict on one reading of a user's tensors, with no diagnosis.
#pragma once

#include "gate/run/run.hpp"

namespace attncheck {

struct SavedOutputsCheck {
  std::string name;    // of the file, or whatever stands for the subject in the report
  std::string device;  // likewise, for the device
  FileOptions file;
  Conventions conventions;
  CaseOptions options;
  std::string replay;
  bool diagnose = true;
  /// Is given the report, with its verdict, before a diagnosis starts. May be empty.
  std::function<void(const Report&)> judged;

  [[nodiscard]] FileOptions file_options() const {
    FileOptions all = file;
    all.conventions = conventions;
    return all;
  }
};

/// Is given the judge, and the report with its one case, to which it may add.
using InspectSaved = std::function<void(const JudgedCase&, Report&)>;

/// Throws InputError if the file has no outputs.
Report judge_saved(ProblemFile file, const SavedOutputsCheck& check, const InspectSaved& inspect);

}  // namespace attncheck
