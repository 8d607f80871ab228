// Takes one case through a subject and the judge.
#pragma once

#include <functional>

#include "gate/subjects/subject.hpp"

namespace attncheck {

/// One case, whether it is generated or from a file.
struct Trial {
  std::string id;
  std::string family;
  Setup setup;
  std::optional<Case> generated;
  std::function<Inputs()> inputs;

  [[nodiscard]] Standard standard(Profile profile) const;
  [[nodiscard]] CaseResult not_run() const { return {id, family, setup.problem}; }
};

Trial make_trial(const Case& c, std::uint64_t seed);

struct TrialOptions {
  Profile profile = Profile::strict;
  std::uint64_t seed = 0;
  double seconds = 0;  // for each pass; 0 to go by the size of the case
  bool sanitize = true;
  Index rows = 0;  // of queries, to be judged; 0 for all
  protocol::Timing timing;
};

/// A trial that has been run. It is not moved, since its judge refers to its inputs.
class Attempt {
 public:
  Attempt(const Trial& trial, Subject& subject, const TrialOptions& options,
          Deviations deviations = Deviations::skip);
  Attempt(const Attempt&) = delete;
  Attempt(Attempt&&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  Attempt& operator=(Attempt&&) = delete;
  ~Attempt() = default;

  CaseResult result;
  Inputs inputs;
  std::optional<Judge> judge;           // none if the case is unsupported
  Observed outputs;                     // of the last run, as they were judged
  std::vector<PassMeasurement> passes;  // if they were timed
  bool hung = false;

 private:
  void run(const Trial& trial, Subject& subject, const Setup& setup, const Conditions& conditions);
  void check_garbage(Subject& subject, const Setup& setup, Conditions conditions,
                     const Execution& first);

  std::optional<Inputs> sampled_inputs_;
};

}  // namespace attncheck
