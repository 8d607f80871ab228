#pragma once

#include <filesystem>
#include <memory>

#include "gate/run/judged_case.hpp"
#include "support/progress.hpp"

namespace attncheck {

struct RunOptions : CaseOptions {
  int jobs = 0;                                   // 0 for one on each processor
  std::optional<std::filesystem::path> failures;  // where shrunk cases are saved
  Progress progress;
  bool diagnose = true;  // look for the triggers and causes of failures, and shrink them
  /// Is given each case's number and result before any diagnosis, from any thread. The cases of a
  /// search come after the others, in order. May be empty.
  std::function<void(std::size_t, const CaseResult&)> judged;
  double search_seconds = 0;
  /// Whether a subject that is opened again has forgotten its calls. One in this process has not.
  bool opens_afresh = true;
};

using OpenSubject = std::function<std::unique_ptr<Subject>()>;

}  // namespace attncheck
