#include "gate/runner.hpp"

#include <fmt/core.h>
#include <omp.h>

#include <atomic>
#include <cstring>

#include "cases/random.hpp"

namespace attncheck {
namespace {

// A kernel that hangs will hang in most cases, and each costs a whole time limit.
constexpr int kMostHangs = 3;

// Each job holds a CUDA context and its tensors on the one GPU.
constexpr int kMostGpuJobs = 4;

/// Enough for the emulator to run a kernel that uses one thread of each warp.
double default_seconds(const Problem& problem) {
  return 30 + 2e-6 * problem.work();
}

bool same_bits(const std::optional<Tensor>& a, const std::optional<Tensor>& b) {
  if (!a || !b) return !a && !b;
  return std::memcmp(a->values().data(), b->values().data(), a->values().size_bytes()) == 0;
}

class TrialRun {
 public:
  TrialRun(const Trial& trial, Subject& subject, const RunOptions& options)
      : trial_(trial),
        subject_(subject),
        conditions_{mix(options.seed, "schedule of " + trial.id), true,
                    options.seconds > 0 ? options.seconds : default_seconds(trial.setup.problem)} {}

  /// Returns whether the subject hung.
  bool run(CaseResult& result) {
    const SubjectInfo& info = subject_.info();
    Inputs inputs = trial_.inputs();
    if (!info.capabilities.has(Feature::backward)) inputs.d_o.reset();
    result.backward = inputs.d_o.has_value();

    std::optional<std::string> unsupported = why_unsupported(trial_.setup, info.capabilities);
    if (inputs.bias) {
      unsupported = "a kernel cannot be given a mask or bias tensor; `check` takes them";
    }
    if (unsupported) {
      result.verdict = Verdict::unsupported;
      result.detail = *unsupported;
      return false;
    }

    // A supported setup may still need other words: on a square problem, the declared alignment.
    const Setup setup = fit(trial_.setup, info.capabilities);
    const Judge judge(setup.problem, inputs, info.conventions);
    const auto attempt = [&](const Conditions& conditions) {
      Execution execution = subject_.execute(setup, inputs, conditions);
      hung_ |= execution.hung;
      not_run_ = execution.not_run;
      result.kernels = execution.kernels;
      result.splits = execution.splits;
      result.findings = execution.findings;
      judge.examine(execution.outputs, result);
      return std::move(execution.outputs);
    };
    const auto is_clean = [&] { return result.findings.empty() && !not_run_; };

    const Observed first = attempt(conditions_);
    if (is_clean() && trial_.setup.deterministic) {
      Conditions reordered = conditions_;
      reordered.schedule_seed = mix(conditions_.schedule_seed, "again");
      const Observed second = attempt(reordered);
      if (is_clean()) compare_bits(first, second, result);
    }
    if (is_clean() && trial_.large_scores && info.device.kind == DeviceKind::emulator) {
      Conditions separate = conditions_;
      separate.fuse = false;
      attempt(separate);
      if (!is_clean()) {
        result.notes.emplace_back("only when mul and add are not fused, as PTX allows");
      }
    }

    if (result.findings.empty() && not_run_) {
      result.detail = *not_run_;
    } else {
      decide(result, trial_.expectation.may_be_blind, trial_.expectation.may_lack_bound);
    }
    return hung_;
  }

 private:
  static void compare_bits(const Observed& first, const Observed& second, CaseResult& result) {
    for (const Output output : kOutputs) {
      if (same_bits(first[output], second[output])) continue;
      result.findings.push_back({Check::repeatable, std::string(symbol_of(output)), 0,
                                 "differs between two runs in deterministic mode"});
    }
  }

  const Trial& trial_;
  Subject& subject_;
  Conditions conditions_;
  std::optional<std::string> not_run_;
  bool hung_ = false;
};

}  // namespace

Trial make_trial(const Case& c, std::uint64_t seed) {
  return {c.id(), c.family, c, expectation_of(c), pattern_named(c.pattern).large_scores, [c, seed] {
            return make_inputs(c, seed);
          }};
}

std::vector<CaseResult> run_trials(const std::vector<Trial>& trials, std::unique_ptr<Subject> first,
                                   const OpenSubject& open, const RunOptions& options) {
  int jobs = options.jobs > 0 ? options.jobs : omp_get_max_threads();
  if (options.jobs == 0 && first->info().device.kind == DeviceKind::cuda) {
    jobs = std::min(jobs, kMostGpuJobs);
  }
  jobs = std::clamp(static_cast<int>(trials.size()), 1, jobs);

  std::vector<std::unique_ptr<Subject>> subjects(jobs);
  subjects.front() = std::move(first);
  std::vector<CaseResult> results(trials.size());
  std::atomic<int> hangs = 0;
  std::size_t done = 0;

  // With one job this region is not parallel, so the oracle's own threads are free to start.
#pragma omp parallel for schedule(dynamic) num_threads(jobs) if (jobs > 1)
  for (std::size_t n = 0; n < trials.size(); ++n) {
    const Trial& trial = trials[n];
    CaseResult& result =
        results[n] = {.id = trial.id, .family = trial.family, .problem = trial.setup.problem};
    try {
      std::unique_ptr<Subject>& subject = subjects[omp_get_thread_num()];
      if (hangs >= kMostHangs) {
        result.detail = fmt::format("skipped after {} hangs", kMostHangs);
      } else {
        if (!subject) subject = open();
        hangs += int(TrialRun(trial, *subject, options).run(result));
      }
    } catch (const std::exception& error) {  // the case stays not-run, and the others are kept
      result.detail = error.what();
    }
#pragma omp critical(progress)
    if (options.progress) options.progress(++done);
  }
  return results;
}

}  // namespace attncheck
