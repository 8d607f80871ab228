#include "gate/run/runner.hpp"

#include <fmt/format.h>

#include "gate/judge/profiles.hpp"

namespace attncheck {
namespace {

// A kernel that hangs will hang in most cases, and each costs a whole time limit.
constexpr int kMostHangs = 3;

}  // namespace

void Runner::judge(std::span<RunCase> cases, const std::function<void(std::size_t)>& done) {
  jobs_.for_each(cases.size(), "cases", [&](std::size_t n, const GetSubject& subject) {
    judge(cases[n], subject);
    done(n);
  });
}

void Runner::judge_while(std::vector<RunCase>& cases, const std::function<bool()>& go_on) {
  std::atomic<std::size_t> started = 0;
  jobs_.for_each(cases.size(), "", [&](std::size_t /*n*/, const GetSubject& subject) {
    if (started == 0 || go_on()) judge(cases[started++], subject);
  });
  cases.erase(cases.begin() + Index(started), cases.end());
}

void Runner::judge(RunCase& c, const GetSubject& subject) {
  CaseResult& result = c.result;
  if (hangs_ >= kMostHangs) {
    result.detail = fmt::format("skipped after {} hangs", kMostHangs);
    return;
  }
  std::unique_ptr<JudgedCase> judged;
  try {
    judged = std::make_unique<JudgedCase>(c.test, subject(), options_);
    result = judged->result;
    hangs_ += int(judged->hung);
    if (result.is_suspect() && options_.diagnose) {
      find_profiles(
          judged->judge.value(), judged->outputs,
          [&](Profile profile) { return c.test.criteria(profile); }, result);
    }
    const std::scoped_lock lock(mutex_);
    c.reached_new_code = code_.add(judged->code);
  } catch (const std::exception& error) {  // the case stays not-run, and the others are kept
    result.detail = error.what();
    return;
  }
  if (c.test.inspect) c.test.inspect(*judged, result);
}

std::vector<RunCase> to_run(std::vector<TestCase> tests) {
  std::vector<RunCase> cases;
  cases.reserve(tests.size());
  for (TestCase& test : tests) cases.push_back({std::move(test)});
  return cases;
}

}  // namespace attncheck
