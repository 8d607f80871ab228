// Takes one case through a subject and the judge.
#pragma once

#include "gate/run/test_case.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

struct CaseOptions {
  Profile profile = Profile::strict;
  std::uint64_t seed = 0;
  Index rows = 0;  // of queries, to be judged; 0 for all
  /// A time limit of 0 goes by the size of the case, and each case has its own schedule.
  ptxemu::Settings settings;
  std::vector<std::string> accept;  // findings, by the rules of results/acceptance.hpp
};

/// A case that has been run and judged. It cannot be moved, since its judge refers to its inputs.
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
  Outputs outputs;                      // of the last call, as they were judged
  std::vector<PassMeasurement> passes;  // if they were timed
  CodeCoverage code;                    // that its calls ran
  bool hung = false;

 private:
  KernelResult call(const ptxemu::Settings& settings);
  KernelResult call(const Setup& setup, const Inputs& given, const ptxemu::Settings& settings);
  std::optional<KernelResult> find_keep_mask(const ptxemu::Settings& settings);
  void check_keep_mask();
  void examine(KernelResult returned, const ptxemu::Settings& settings);
  void accept(std::vector<Finding>& findings);
  void check_other_calls(const ptxemu::Settings& settings);
  void check_other_call(const ptxemu::Settings& settings, const std::string& how);
  void check_garbage(ptxemu::Settings settings, const KernelResult& first);
  void check_repeatable(ptxemu::Settings settings);
  void check_unfused(ptxemu::Settings settings);
  void note_poison();
  void decide();

  /// Whether the calls so far ran, and nothing is wrong with them.
  [[nodiscard]] bool is_clean() const { return !result.is_suspect() && !not_run_ && !declined_; }

  /// Every row of the last call's outputs, even if only a sample was judged.
  [[nodiscard]] const Outputs& whole_outputs() const {
    return sampled_inputs_ ? unsampled_outputs_ : outputs;
  }

  Subject& subject_;
  Setup setup_;
  std::vector<std::string> accept_;
  bool ignores_seed_ = false;  // of dropout
  bool inference_ = false;     // whether the next call goes without dO
  std::optional<Inputs> sampled_inputs_;
  Outputs unsampled_outputs_;
  Usage unsampled_usage_;
  std::optional<std::string> not_run_;
  std::optional<std::string> declined_;
};

}  // namespace attncheck
