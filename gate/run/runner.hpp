// Takes many cases through a subject, several at once.
#pragma once

#include <atomic>
#include <mutex>

#include "gate/run/jobs.hpp"

namespace attncheck {

/// A case of a run, and what came of it.
struct RunCase {
  TestCase test;
  CaseResult result = test.not_run();
  bool reached_new_code = false;
};

class Runner {
 public:
  Runner(Jobs& jobs, const RunOptions& options) : jobs_(jobs), options_(options) {}

  /// Fills in each one's result, which does not depend on the number of jobs. `done` is given each
  /// one's number, from any thread.
  void judge(std::span<RunCase> cases, const std::function<void(std::size_t)>& done);

  /// The same, for as long as `go_on` holds. It removes the cases that were not started by then.
  void judge_while(std::vector<RunCase>& cases, const std::function<bool()>& go_on);

  [[nodiscard]] bool has_hung() const { return hangs_ > 0; }

  /// What the cases so far have run.
  [[nodiscard]] const CodeCoverage& code() const { return code_; }

 private:
  void judge(RunCase& c, const GetSubject& subject);

  Jobs& jobs_;
  const RunOptions& options_;
  std::atomic<int> hangs_ = 0;
  std::mutex mutex_;  // for the code
  CodeCoverage code_;
};

std::vector<RunCase> to_run(std::vector<TestCase> tests);

}  // namespace attncheck
