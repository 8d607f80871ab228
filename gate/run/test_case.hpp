// Takes one case through a subject and the judge.
#pragma once

#include <functional>

#include "gate/judge/judge.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

/// One case, whether it is generated or from a file.
struct TestCase {
  std::string id;
  std::string family;
  Setup setup;
  std::optional<Case> generated;
  std::function<Inputs()> inputs;

  [[nodiscard]] Criteria criteria(Profile profile) const;
  [[nodiscard]] CaseResult not_run() const { return {id, family, setup.problem}; }
};

TestCase make_test_case(const Case& c, std::uint64_t seed);

struct CaseOptions {
  Profile profile = Profile::strict;
  std::uint64_t seed = 0;
  Index rows = 0;  // of queries, to be judged; 0 for all
  /// A time limit of 0 goes by the size of the case, and each case has its own schedule.
  ptxemu::Settings settings;
};

/// A test that has been run. It is not moved, since its judge refers to its inputs.
class JudgedCase {
 public:
  JudgedCase(const TestCase& test, Subject& subject, const CaseOptions& options,
             Deviations deviations = Deviations::skip);
  JudgedCase(const JudgedCase&) = delete;
  JudgedCase(JudgedCase&&) = delete;
  JudgedCase& operator=(const JudgedCase&) = delete;
  JudgedCase& operator=(JudgedCase&&) = delete;
  ~JudgedCase() = default;

  CaseResult result;
  Inputs inputs;
  std::optional<Judge> judge;           // none if the case is unsupported
  Outputs outputs;                      // of the last run, as they were judged
  std::vector<PassMeasurement> passes;  // if they were timed
  bool hung = false;

 private:
  void run(const TestCase& test, Subject& subject, const Setup& setup,
           const ptxemu::Settings& settings);
  void check_garbage(Subject& subject, const Setup& setup, ptxemu::Settings settings,
                     const KernelResult& first);

  std::optional<Inputs> sampled_inputs_;
};

}  // namespace attncheck
