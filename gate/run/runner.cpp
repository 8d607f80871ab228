#include "gate/run/runner.hpp"

#include <fmt/core.h>
#include <omp.h>

#include <atomic>

#include "gate/judge/profiles.hpp"
#include "gate/run/diagnose.hpp"

namespace attncheck {
namespace {

// A kernel that hangs will hang in most cases, and each costs a whole time limit.
constexpr int kMostHangs = 3;

// Each job holds a CUDA context and its tensors on the one GPU.
constexpr int kMostGpuJobs = 4;

class Runner {
 public:
  Runner(const std::vector<TestCase>& tests, Subject& first, const OpenSubject& open,
         const RunOptions& options)
      : tests_(tests), first_(first), open_(open), options_(options), results_(tests.size()) {
    int jobs = options.jobs > 0 ? options.jobs : omp_get_max_threads();
    if (options.jobs == 0 && first.info().device.kind == DeviceKind::cuda) {
      jobs = std::min(jobs, kMostGpuJobs);
    }
    subjects_.resize(std::clamp(static_cast<int>(tests.size()), 1, jobs));
  }

  std::vector<CaseResult> run() && {
    for_each(tests_.size(), "cases", [&](std::size_t n) {
      judge(n);
      if (options_.judged) options_.judged(n, results_[n]);
    });
    if (hangs_ == 0 && options_.diagnose) diagnose();
    return std::move(results_);
  }

 private:
  void for_each(std::size_t count, std::string_view what,
                const std::function<void(std::size_t)>& visit) const {
    for_each_with_progress(count, what, options_.progress, visit, int(subjects_.size()));
  }

  /// The subject of the calling thread's job.
  Subject& subject() {
    if (omp_get_thread_num() == 0) return first_;
    std::unique_ptr<Subject>& own = subjects_.at(omp_get_thread_num());
    if (!own) own = open_();
    return *own;
  }

  void judge(std::size_t n) {
    const TestCase& test = tests_[n];
    CaseResult& result = results_[n] = test.not_run();
    if (hangs_ >= kMostHangs) {
      result.detail = fmt::format("skipped after {} hangs", kMostHangs);
      return;
    }
    std::unique_ptr<JudgedCase> judged;
    try {
      judged = std::make_unique<JudgedCase>(test, subject(), options_);
      result = judged->result;
      hangs_ += int(judged->hung);
      if (result.is_suspect() && options_.diagnose) {
        result.diagnosis.accepted_under =
            accepting_profile(judged->judge.value(), judged->outputs, result, options_.profile,
                              [&](Profile profile) { return test.criteria(profile); });
      }
    } catch (const std::exception& error) {  // the case stays not-run, and the others are kept
      result.detail = error.what();
      return;
    }
    if (test.inspect) test.inspect(*judged, result);
  }

  /// A diagnosis that breaks off takes nothing from the verdict.
  void guarded(std::size_t n, const std::function<void(const TestCase&, CaseResult&)>& step) {
    try {
      step(tests_[n], results_[n]);
    } catch (const std::exception& error) {
      results_[n].notes.push_back(fmt::format("the diagnosis broke off: {}", error.what()));
    }
  }

  void diagnose() {
    const std::vector<std::size_t> suspects = choose_suspects(results_, results_.size());
    const std::size_t chosen = std::min(suspects.size(), kMostDiagnosed);
    std::vector<std::vector<Explanation>> found(chosen);
    for_each(chosen, "failures diagnosed", [&](std::size_t i) {
      guarded(suspects[i], [&](const TestCase& test, CaseResult& result) {
        found[i] = search_for_causes(test, subject(), options_, result);
        if (!test.generated || result.verdict != Verdict::fail) return;
        result.diagnosis.shrunk =
            shrink_failure(*test.generated, subject(), options_, result, options_.failures);
      });
    });

    std::vector<Explanation> known;
    for (const std::vector<Explanation>& some : found) {
      std::ranges::copy_if(some, std::back_inserter(known),
                           [&](const Explanation& e) { return std::ranges::count(known, e) == 0; });
    }
    if (known.empty()) return;
    for_each(suspects.size() - chosen, "more failures compared", [&](std::size_t i) {
      guarded(suspects[chosen + i], [&](const TestCase& test, CaseResult& result) {
        match_causes(test, subject(), options_, known, result);
      });
    });
  }

  const std::vector<TestCase>& tests_;
  Subject& first_;
  const OpenSubject& open_;
  const RunOptions& options_;
  std::vector<std::unique_ptr<Subject>> subjects_;  // one for each job; the first stays empty
  std::vector<CaseResult> results_;
  std::atomic<int> hangs_ = 0;
};

}  // namespace

std::vector<CaseResult> run_test_cases(const std::vector<TestCase>& tests, Subject& first,
                                       const OpenSubject& open, const RunOptions& options) {
  return Runner(tests, first, open, options).run();
}

}  // namespace attncheck
