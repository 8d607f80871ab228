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
    decide(c, {});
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

Finding race_between(const std::string& write, const std::string& read) {
  return {.check = Check::race,
          .sites = {{.kernel = "k", .source = write, .instruction = "st.shared.f32"},
                    {.kernel = "k", .source = read, .instruction = "ld.shared.f32"}}};
}

Verdict with_findings(const Finding& known, const Finding& found) {
  Report before = earlier();
  Report later = earlier();
  before.cases[30].findings = {known};
  later.cases[30].findings = {found};
  return compare_with_baseline(before, later).verdict;
}

TEST_CASE("a known race does not hide another, whichever thread is caught") {
  const Finding known = race_between("a.cu:10", "a.cu:12");
  Finding same = known;
  std::swap(same.sites[0], same.sites[1]);
  same.sites[0].thread = {7, 0, 0};
  same.sites[0].ptx_line = 99;
  CHECK(with_findings(known, same) == Verdict::pass);
  CHECK(with_findings(known, race_between("a.cu:10", "a.cu:31")) == Verdict::fail);
}

TEST_CASE("two ways to stop differ in their words, and not in their numbers") {
  const auto stop = [](const char* message) { return Finding{Check::execution, "", 0, message}; };
  CHECK(with_findings(stop("fault at 0x7fa0"), stop("fault at 0x1b")) == Verdict::pass);
  CHECK(with_findings(stop("signal 6 (Aborted)"), stop("signal 7 (Bus error)")) == Verdict::fail);
}

TEST_CASE("a known error where zero is due does not hide a larger one") {
  const auto with_value = [](double got) {
    Report report = earlier();
    report.cases[30].tensors[0].worst_ratio = HUGE_VAL;
    report.cases[30].tensors[0].worst.got = got;
    return report;
  };
  CHECK(compare_with_baseline(with_value(1e-6), with_value(1e-6)).verdict == Verdict::pass);
  CHECK(compare_with_baseline(with_value(1e-6), with_value(3)).verdict == Verdict::fail);
}

TEST_CASE("a known failure is evidence only for a pass whose numbers were compared") {
  Report report = earlier();
  report.cases = {report.cases[30]};
  const auto against_itself = [&] { return compare_with_baseline(report, report).verdict; };
  CHECK(against_itself() == Verdict::pass);
  report.cases[0].backward = true;
  CHECK(against_itself() == Verdict::undecided);
  report.cases[0].backward = false;
  report.cases[0].findings = {{Check::written, "O", 4096}};
  CHECK(against_itself() == Verdict::undecided);
}

TEST_CASE("a stored comparison that hides a failure is refused") {
  Report report = earlier();
  report.baseline = Baseline{.verdict = Verdict::pass};
  CHECK_THROWS_AS(parse_report(report_json(report)), InputError);
}

TEST_CASE("a count that is negative, or that no integer can hold, is refused") {
  for (const char* count : {"1e300", "-1", "18446744073709551615"}) {
    std::string text = report_json(earlier());
    text.replace(text.find("4096"), 4, count);
    CHECK_THROWS_AS(parse_report(text), InputError);
  }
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
