#include "gate/run/run.hpp"

#include <fmt/format.h>

#include "gate/run/claims.hpp"
#include "gate/run/diagnose.hpp"
#include "gate/run/probes.hpp"
#include "gate/run/search.hpp"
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
      std::ranges::any_of(types_of(info.capabilities), [](const Types& types) {
        return types.dtype == DType::fp16 || types.kv_dtype == DType::fp16;
      })) {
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

CaseResult completed(const RunCase& c, const Run& run, const Report& report) {
  CaseResult result = c.result;
  if (c.test.generated) note_traits(*c.test.generated, report.claims, result);
  if (!run.replay) return result;
  result.replay = run.replay(result.id);
  if (auto& shrunk = result.diagnosis.shrunk) shrunk->replay = run.replay(shrunk->id);
  return result;
}

void run_cases(std::vector<RunCase>& cases, Subject& subject, const Run& run, Report& report) {
  const RunOptions& options = run.options;
  Jobs jobs(subject, run.open, options);
  Runner runner(jobs, options);
  const auto done = [&](std::size_t n) {
    if (options.judged) options.judged(n, completed(cases[n], run, report));
  };
  runner.judge(cases, done);
  if (options.search_seconds > 0) report.search = search(runner, jobs, options, cases, done);
  report.code = runner.code();
  if (options.diagnose && !runner.has_hung() && !subject.is_lost()) diagnose(cases, jobs, options);
}

/// A kernel rounds in one way, so a case that points to another profile than the run does has
/// fitted by chance.
void keep_one_profile(Report& report) {
  const std::optional<ProfileAdvice> advice = report.profile_advice();
  for (CaseResult& result : report.cases) {
    Diagnosis& diagnosis = result.diagnosis;
    if (advice && advice->roundings.find(diagnosis.rounding) != std::string::npos) continue;
    diagnosis.accepted_under.reset();
    diagnosis.rounding.clear();
  }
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

  std::vector<RunCase> cases = to_run(std::move(tests));
  for (const RunCase& c : cases) {
    report.cases.emplace_back(completed(c, run, report)).detail = "the run ended before this case";
  }
  if (run.started) run.started(report);

  run_cases(cases, *subject, run, report);
  report.cases.clear();
  for (const RunCase& c : cases) report.cases.push_back(completed(c, run, report));
  keep_one_profile(report);
  subject->complete(report);
  describe_sanitizer(run.options, report);
  if (!is_worth_probing(report) || !has_probes(subject->info())) return;
  subject.reset();  // the probes get a fresh one, and a GPU may not have room for both
  report.probes = run_probes(*run.open(), run.options);
}

}  // namespace attncheck
