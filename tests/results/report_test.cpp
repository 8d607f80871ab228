// No pass without evidence.

#include "results/report.hpp"

#include <fmt/format.h>

#include "results/text.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

using enum Sight;

/// A case with O and, if given, dQ.
CaseResult ran(DType type, Sight o, std::optional<Sight> dq = {},
               const Expectation& expected = {}) {
  CaseResult result{.problem = {.dtype = type}, .backward = dq.has_value()};
  result.tensors.push_back({.output = Operand::o, .elements = 1, .sight = o});
  if (dq) result.tensors.push_back({.output = Operand::dq, .elements = 1, .sight = *dq});
  decide(result, expected);
  return result;
}

Verdict verdict_of(std::vector<CaseResult> cases) {
  Report report;
  report.cases = std::move(cases);
  return report.verdict();
}

constexpr DType kHalf = DType::fp16;
constexpr Expectation kMarked{.may_be_blind = {{Operand::o, true}, {Operand::dq, true}},
                              .may_lack_bound = true};

TEST_CASE("a case passes only on tensors that can be seen") {
  CHECK(ran(kHalf, sighted, sighted).verdict == Verdict::pass);
  CHECK(ran(kHalf, sighted, zero).verdict == Verdict::pass);
  CHECK(ran(kHalf, sighted, blind).reason == Reason::blind);
  CHECK(ran(kHalf, sighted, no_bound).reason == Reason::no_bound);
  CHECK(ran(kHalf, blind, blind, kMarked).verdict == Verdict::undecided);

  const CaseResult resting = ran(kHalf, sighted, blind, kMarked);
  CHECK(resting.verdict == Verdict::pass);
  CHECK(mentions(resting.notes.at(0), "dQ"));

  CaseResult nothing;
  decide(nothing, kMarked);
  CHECK((nothing.verdict == Verdict::undecided && !nothing.expected));
}

TEST_CASE("a finding fails the case and the run, whatever else is true") {
  CaseResult failed = ran(kHalf, no_bound);
  failed.findings.push_back({Check::finite, "O", 1, "NaN"});
  decide(failed, kMarked);
  CHECK(failed.cause() == "O: NaN");
  CHECK(verdict_of({ran(kHalf, sighted), failed}) == Verdict::fail);
}

TEST_CASE("a run passes only if everything ran and each type and pass has evidence") {
  const CaseResult good = ran(kHalf, sighted, sighted);
  const CaseResult unsupported{.verdict = Verdict::unsupported};
  CHECK(verdict_of({good}) == Verdict::pass);
  CHECK(verdict_of({good, ran(kHalf, no_bound, no_bound, kMarked)}) == Verdict::pass);

  CHECK(verdict_of({}) == Verdict::undecided);
  CHECK(verdict_of({good, unsupported}) == Verdict::undecided);
  CHECK(verdict_of({ran(kHalf, zero, zero)}) == Verdict::undecided);
  CHECK(verdict_of({ran(kHalf, sighted, zero)}) == Verdict::undecided);
  CHECK(verdict_of({good, CaseResult{}}) == Verdict::undecided);  // not run
  CHECK(verdict_of({good, ran(kHalf, no_bound)}) == Verdict::undecided);
  CHECK(verdict_of({good, ran(DType::bf16, no_bound, no_bound, kMarked)}) == Verdict::undecided);
  CHECK(verdict_of({ran(kHalf, sighted, blind, kMarked)}) == Verdict::undecided);
}

TEST_CASE("a case that chance leaves all zero is no evidence, and does not hold up a run") {
  const CaseResult good = ran(kHalf, sighted, sighted);
  const CaseResult emptied = ran(kHalf, zero, zero, {.may_be_all_zero = true});
  CHECK(verdict_of({good, emptied}) == Verdict::pass);
  CHECK(verdict_of({emptied}) == Verdict::undecided);
  CHECK(verdict_of({good, ran(kHalf, zero, zero)}) == Verdict::undecided);
}

TEST_CASE("failures with one trigger read as one, and a finding is printed once") {
  const std::string traits = "Traits<" + std::string(70, 'x') + ", Shape<1, 2>>";
  Report report;
  for (int n = 0; n < 300; ++n) {
    const std::string kernel = fmt::format("fwd<{}, {}>", traits, n);
    CaseResult& c = report.cases.emplace_back(ran(kHalf, sighted));
    c.id = fmt::format("case-{}", n);
    c.verdict = Verdict::fail;
    c.kernels = {kernel};
    c.findings = {
        {Check::race, "", 0, "a race in " + kernel, {}, {{"read", kernel, {}, {}, "a.cu:7"}}}};
    c.diagnosis.trigger = n < 290 ? std::vector<std::string>{"one query", "pages"}
                                  : std::vector<std::string>{"a softcap"};
  }
  const std::string text = format_report(report, false);
  CHECK(mentions(text, "290 of the 300: fails only with one query, and pages."));
  CHECK(mentions(text, "10 of the 300: fails only with a softcap."));
  CHECK(mentions(text, "a race in fwd<Traits<...>, 0>"));
  CHECK(mentions(text, "FAIL  case-290\n  race at a.cu:7, as above"));
  CHECK_FALSE(mentions(text, "case-1"));
  CHECK_FALSE(mentions(text, "xxx"));
}

TEST_CASE("a user's text stays text") {
  CHECK(shell_word("tail/fp16/d8/q1,2+3-k1/normal") == "tail/fp16/d8/q1,2+3-k1/normal");
  CHECK(shell_word("it's $(here)") == "'it'\\''s $(here)'");
  CHECK(shell_word("") == "''");
  CHECK(printable("a\x1b[2Jb\n") == "a?[2Jb\n");
}

}  // namespace
}  // namespace attncheck::test
