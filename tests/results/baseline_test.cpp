#include "results/baseline.hpp"

#include <functional>

#include "results/report_json.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

/// Thirty cases that pass, one that fails and one that is blind.
Report earlier() {
  Report report;
  report.profile = Profile::relaxed;
  report.sanitizer = true;
  for (int n = 0; n < 32; ++n) {
    CaseResult& c = report.cases.emplace_back(CaseResult{.id = std::to_string(n)});
    c.tensors.push_back({.elements = 4096,
                         .sight = n == 31 ? Sight::blind : Sight::sighted,
                         .nonzero_rows = 64,
                         .worst_ratio = n == 30 ? 5 : 0.3,
                         .rms_ratio = 0.05});
    if (n == 30) c.findings.push_back({Check::bound, "O", 100});
    decide(c, {}, false);
  }
  return report;
}

using Change = std::function<void(Report&)>;

Baseline after(const Change& change) {
  Report now = earlier();
  change(now);
  return compare_with_baseline(earlier(), now);
}

void check_regression(const std::string& id, const char* phrase, const Change& change) {
  CAPTURE(std::string(phrase));
  const Baseline baseline = after(change);
  CHECK(baseline.verdict == Verdict::fail);
  REQUIRE(baseline.regressions.size() == 1);
  CHECK(baseline.regressions[0].id == id);
  CHECK(mentions(baseline.regressions[0].message, phrase));
}

TEST_CASE("known failures that are no worse pass the baseline") {
  const Baseline same = after([](Report&) {});
  CHECK(same.verdict == Verdict::pass);
  CHECK(same.known == std::set<std::string>{"30", "31"});

  const Baseline better = after([](Report& r) {
    r.cases[30] = r.cases[0];
    r.cases[30].id = "30";
    r.profile = Profile::strict;
  });
  CHECK(better.verdict == Verdict::pass);
  CHECK(better.fixed == std::set<std::string>{"30"});
}

TEST_CASE("a pass that became anything else is a regression") {
  for (const Verdict verdict : {Verdict::fail, Verdict::undecided, Verdict::unsupported}) {
    check_regression("3", "pass became", [&](Report& r) {
      r.cases[3].verdict = verdict;
      r.cases[3].expected = true;
    });
  }
}

TEST_CASE("checking less is a regression") {
  check_regression("3", "gone", [](Report& r) { r.cases.erase(r.cases.begin() + 3); });
  check_regression("", "loosened", [](Report& r) { r.profile = Profile::loose; });
  check_regression("", "sanitizer", [](Report& r) { r.sanitizer = false; });
  check_regression("3", "rows", [](Report& r) { r.cases[3].sampled_rows = {0}; });
  check_regression("3", "shape", [](Report& r) { r.cases[3].problem.keys = 9; });
  check_regression("3", "O is no longer judged",
                   [](Report& r) { r.cases[3].tensors[0].output = Operand::lse; });
}

TEST_CASE("grown error is a regression, in one case or a little in all") {
  check_regression("3", "worst error of O",
                   [](Report& r) { r.cases[3].tensors[0].worst_ratio = 0.95; });
  check_regression("3", "RMS error of O", [](Report& r) { r.cases[3].tensors[0].rms_ratio = 0.2; });
  check_regression("", "1.40 times", [](Report& r) {
    for (CaseResult& c : r.cases) c.tensors[0].rms_ratio = 0.07;
  });
  CHECK(after([](Report& r) { r.cases[3].tensors[0].rms_ratio = 0.07; }).verdict == Verdict::pass);
}

TEST_CASE("a failure that is new or worse is a regression") {
  check_regression("30", "grew", [](Report& r) { r.cases[30].tensors[0].worst_ratio = HUGE_VAL; });
  check_regression("30", "900 elements", [](Report& r) { r.cases[30].findings[0].count = 900; });
  check_regression("30", "race", [](Report& r) { r.cases[30].findings.push_back({Check::race}); });
  check_regression("30", "more findings",
                   [](Report& r) { r.cases[30].findings.push_back({Check::bound, "O"}); });
  check_regression("31", "became fail", [](Report& r) { r.cases[31].verdict = Verdict::fail; });
  check_regression("new", "does not have", [](Report& r) {
    r.cases.push_back(r.cases[30]);
    r.cases.back().id = "new";
  });
}

TEST_CASE("a baseline excuses nothing that did not run") {
  CHECK(after([](Report& r) { r.interrupted = true; }).verdict == Verdict::undecided);
  Report report = earlier();
  report.cases.push_back({.id = "not run"});
  CHECK(compare_with_baseline(report, report).verdict == Verdict::undecided);
  report.cases = {report.cases[31]};
  CHECK(compare_with_baseline(report, report).verdict == Verdict::undecided);
}

TEST_CASE("a comparison survives being written and read") {
  Report now = earlier();
  now.cases.pop_back();
  now.baseline = compare_with_baseline(earlier(), now);
  CHECK(report_json(parse_report(report_json(now))) == report_json(now));
}

}  // namespace
}  // namespace attncheck::test
