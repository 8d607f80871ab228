// Takes cases through a subject and the judge.
#pragma once

#include <functional>
#include <memory>

#include "cases/patterns.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

/// One case, whether it is generated or from a file.
struct Trial {
  std::string id;
  std::string family;
  Setup setup;
  Expectation expectation;
  bool large_scores = false;
  std::function<Inputs()> inputs;
};

Trial make_trial(const Case& c, std::uint64_t seed);

struct RunOptions {
  std::uint64_t seed = 0;
  int jobs = 0;        // 0 for one on each processor
  double seconds = 0;  // for each pass; 0 to go by the size of the case
  /// Is given the number of cases that are done. Calls do not overlap.
  std::function<void(std::size_t)> progress;
};

using OpenSubject = std::function<std::unique_ptr<Subject>()>;

/// Results come in the order of the trials, and do not depend on the number of jobs. `first`
/// serves one job, and `open` gives a subject to each of the others.
std::vector<CaseResult> run_trials(const std::vector<Trial>& trials, std::unique_ptr<Subject> first,
                                   const OpenSubject& open, const RunOptions& options);

}  // namespace attncheck
