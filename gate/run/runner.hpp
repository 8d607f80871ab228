// Takes many cases through a subject, several at once, and diagnoses those that fail.
#pragma once

#include <filesystem>
#include <memory>

#include "gate/run/judged_case.hpp"
#include "support/progress.hpp"

namespace attncheck {

/// This many failures get a whole diagnosis. The others are tried against the causes found.
inline constexpr std::size_t kMostDiagnosed = 10;

struct RunOptions : CaseOptions {
  int jobs = 0;                                   // 0 for one on each processor
  std::optional<std::filesystem::path> failures;  // where shrunk cases are saved
  Progress progress;
  bool diagnose = true;  // look for the causes of failures, and shrink them
  /// Is given each case's number and result before any diagnosis, from any thread. May be empty.
  std::function<void(std::size_t, const CaseResult&)> judged;
};

using OpenSubject = std::function<std::unique_ptr<Subject>()>;

/// Results come in the order of the tests, and do not depend on the number of jobs. `first`
/// serves one job, and `open` gives a subject to each of the others.
std::vector<CaseResult> run_test_cases(const std::vector<TestCase>& tests, Subject& first,
                                       const OpenSubject& open, const RunOptions& options);

}  // namespace attncheck
