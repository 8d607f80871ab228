#include "gate/run/run.hpp"

#include <fmt/core.h>

#include "gate/run/claims.hpp"
#include "gate/run/probes.hpp"
#include "results/acceptance.hpp"
#include "results/shards.hpp"
#include "support/digest.hpp"

namespace attncheck {
namespace {

void describe_sanitizer(const RunOptions& options, Report& report) {
  if (report.device.kind == DeviceKind::emulator) report.sanitizer = options.settings.sanitize;
}

void describe_subject(const SubjectInfo& info, const RunOptions& options, Report& report) {
  report.subject = info.name;
  report.device = info.device;
  report.versions = info.versions;
  describe_sanitizer(options, report);
  report.caveats = info.caveats;
  if (!report.suite.empty()) report.claims = claims_of(info);
  if (!info.is_recording) report.not_tried = not_declared(info.capabilities);
  if (!report.suite.empty() && admits_fp16_scores(report.profile) &&
      std::ranges::count(info.capabilities.dtypes, DType::fp16) > 0) {
    report.not_tried.emplace_back(report.profile == Profile::half
                                      ? "scores that overflow fp16 accumulators"
                                      : "scores that overflow fp16");
  }
}

void keep_shard(std::vector<TestCase>& tests, Shard& shard, Index rows) {
  shard.cases = std::ssize(tests);
  if (shard.count > shard.cases) {
    throw InputError("--shard asks for {} shards, and the selection has {} cases", shard.count,
                     shard.cases);
  }
  std::uint64_t digest = rows;
  std::vector<TestCase> kept;
  for (Index n = 0; n < shard.cases; ++n) {
    digest = mix(digest, tests[n].id);
    if (holds(shard, n)) kept.push_back(std::move(tests[n]));
  }
  shard.selection = fmt::format("{:016x}", digest);
  tests = std::move(kept);
}

/// A kernel that fails inside its declaration has nothing to show outside it.
bool is_worth_probing(const Report& report) {
  return report.whole_suite && report.count(Verdict::pass) > 0 &&
         report.shard.value_or(Shard{}).index == 1;
}

}  // namespace

void carry_out(const Run& run, Report& report) {
  report.profile = run.options.profile;
  report.seed = run.options.seed;
  std::ranges::for_each(run.options.accept, validate_acceptance);
  report.accept = run.options.accept;
  std::unique_ptr<Subject> subject = run.open();
  describe_subject(subject->info(), run.options, report);
  std::vector<TestCase> tests = run.select(subject->info().capabilities);
  if (report.shard) keep_shard(tests, *report.shard, run.options.rows);

  const auto completed = [&](const TestCase& test, CaseResult result) {
    if (test.generated) note_traits(*test.generated, report.claims, result);
    if (!run.replay) return result;
    result.replay = run.replay(result.id);
    if (auto& shrunk = result.diagnosis.shrunk) shrunk->replay = run.replay(shrunk->id);
    return result;
  };
  for (const TestCase& test : tests) {
    report.cases.emplace_back(completed(test, test.not_run())).detail =
        "the run ended before this case";
  }
  if (run.started) run.started(report);

  RunOptions options = run.options;
  options.judged = [&](std::size_t n, const CaseResult& result) {
    if (run.options.judged) run.options.judged(n, completed(tests[n], result));
  };
  std::ranges::transform(tests, run_test_cases(tests, *subject, run.open, options),
                         report.cases.begin(), completed);
  subject->complete(report);
  describe_sanitizer(options, report);
  if (!is_worth_probing(report) || !has_probes(subject->info())) return;
  subject.reset();  // the probes get a fresh one, and a GPU may not have room for both
  report.probes = run_probes(*run.open(), options);
}

}  // namespace attncheck
