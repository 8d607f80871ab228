#include "gate/judge/judge.hpp"

#include <functional>
#include <numbers>

#include "gate/model/model.hpp"
#include "tests/oracle/rounded_kernel.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

/// Judges a correct kernel's outputs after they have been tampered with.
CaseResult judge(const Sample& s, const std::function<void(Outputs&)>& tamper,
                 const Conventions& conventions = {}) {
  Outputs outputs = rounded_kernel(s.problem, s.inputs);
  tamper(outputs);
  Outputs observed;
  for (const Operand output : kOutputs) observed[output] = outputs[output];
  CaseResult result;
  Judge(s.problem, s.inputs, conventions).examine(observed, result);
  decide(result, {});
  return result;
}

void leave(Outputs& /*outputs*/) {}

bool failed_only(const CaseResult& result, Check check, std::string_view tensor) {
  return result.findings.size() == 1 && result.findings[0].check == check &&
         result.findings[0].tensor == tensor;
}

TEST_CASE("an output that is all zero, halved, NaN or infinite never passes") {
  for (const char* id :
       {"fp16/d16/q20-k30/normal", "bf16/d16/q30-k20-br/normal", "fp32/d8/q9-k9/sharp"}) {
    const Sample s = sample(id);
    CHECK(judge(s, leave).verdict == Verdict::pass);
    for (const Operand output : kOutputs) {
      if (!has_operand(s.problem, output)) continue;
      for (const double factor : {0.0, 0.5, double{NAN}, HUGE_VAL}) {
        const auto scale = [&](Outputs& o) {
          for (double& x : o[output].values()) x *= factor;
        };
        CHECK(judge(s, scale).verdict == Verdict::fail);
      }
    }
  }
}

TEST_CASE("nor does such a dBias or dSinks") {
  const Sample s = sample("bf16/d16x8/q20-k30-h2-dbias-sinks-dsinks-bias.hk/normal");
  const Judge judge(s.problem, s.inputs, {});
  const Outputs right = Model{}.run(s.problem, s.inputs);
  CHECK(judge.verdict_on(right).verdict == Verdict::pass);
  for (const Operand output : {Operand::dbias, Operand::dsinks}) {
    for (const double factor : {0.0, 0.5, double{NAN}, HUGE_VAL}) {
      Outputs wrong = right;
      for (double& x : wrong[output].values()) x *= factor;
      CHECK(judge.verdict_on(wrong).is_suspect(output));
    }
  }
}

TEST_CASE("one wrong element is found, with its place") {
  const CaseResult result = judge(sample("fp16/d16/q20-k30-b2-h3/normal"),
                                  [](Outputs& o) { o[Operand::dk][{1, 2, 29, 15}] += 0.05; });
  CHECK(failed_only(result, Check::bound, "dK"));
  CHECK(
      mentions(result.cause(), "1 of 2880 elements outside their bound; worst at [b1 s29 h2 d15]"));
}

TEST_CASE("where nothing is visible, only an exact zero will do") {
  const Sample s = sample("fp16/d8/q6-k3-br/normal");
  CHECK(failed_only(judge(s, [](Outputs& o) { o[Operand::o][{}] = 1e-30; }), Check::zero, "O"));
  CHECK(failed_only(judge(s, [](Outputs& o) { o[Operand::dq][{}] = NAN; }), Check::zero, "dQ"));
  CHECK(failed_only(judge(sample("fp16/d8/q2-k9-tl/normal"),
                          [](Outputs& o) { o[Operand::dv][{0, 0, 8}] = 1e-30; }),
                    Check::zero, "dV"));
}

TEST_CASE("structure is judged where there is no bound") {
  const Sample s = sample("bf16/d64/q4-k9/huge-scores");
  const auto finite = [](Outputs& o) {
    for (const Operand gradient : kGradients) o[gradient] = Tensor(o[gradient].shape());
  };
  const auto with = [&](double value) {
    return judge(s, [&](Outputs& o) {
      finite(o);
      o[Operand::o][{}] = value;
    });
  };
  CHECK(judge(s, finite).reason == Reason::no_bound);
  CHECK(failed_only(with(0), Check::range, "O"));
  CHECK(failed_only(with(NAN), Check::finite, "O"));
  CHECK(failed_only(with(HUGE_VAL), Check::finite, "O"));
}

TEST_CASE("infinity is right for a gradient that is past the type's range") {
  Sample s = sample("fp16/d1/q4-k1/normal");
  s.inputs[Operand::v] = Tensor(s.problem.value_shape(), 0x1p-10);
  s.inputs[Operand::d_o] = Tensor(s.problem.output_shape(), 60'000);  // so dV = 240,000
  CHECK(rounded_kernel(s.problem, s.inputs)[Operand::dv][{}] == HUGE_VAL);
  CHECK(judge(s, leave).findings.empty());
  CHECK(failed_only(judge(s, [](Outputs& o) { o[Operand::dv][{}] = -HUGE_VAL; }), Check::finite,
                    "dV"));
}

TEST_CASE("a bound that reaches past the type's range does not excuse an infinity") {
  Sample s = sample("fp16/d8/q1-k30/normal");
  for (double& x : s.inputs[Operand::v].values()) x *= 2048;
  s.inputs[Operand::bias] = Tensor({1, 1, 1, 1}, -2e6);
  const Reference reference = bounded_attention(s.problem, s.inputs);
  REQUIRE((reference.bounds[Operand::o][{}] > 70'000 &&
           std::isfinite(reference.bounds[Operand::o][{}])));
  CHECK(mentions(judge(s, [](Outputs& o) { o[Operand::o][{}] = HUGE_VAL; }).cause(),
                 "O: 1 of 8 elements not finite"));
}

TEST_CASE("the rows that are blind are counted") {
  Sample s = sample("fp16/d16/q20-k30/normal");
  for (Index i = 5; i < 20; ++i) std::ranges::fill(s.inputs[Operand::d_o].row(0, 0, i), 0x1p-24);
  const TensorResult dq = judge(s, leave).tensors.at(2);
  CHECK((dq.sight == Sight::sighted && dq.nonzero_rows == 20 && dq.sighted_rows == 5));
}

TEST_CASE("a gradient below the reach of its bound is blind, and not a pass") {
  Sample s = sample("fp16/d16/q20-k30/normal");
  for (double& x : s.inputs[Operand::d_o].values()) x = round_to(DType::fp16, x * 0x1p-24);
  const CaseResult result = judge(s, leave);
  CHECK((result.verdict == Verdict::undecided && result.reason == Reason::blind));
}

TEST_CASE("LSE is judged by the declared conventions, and by no others") {
  const Sample s = sample("fp16/d8/q5-k3-br-alibi/normal");
  const auto check = [&](const Conventions& conventions, const auto& rewrite) {
    const auto tamper = [&](Outputs& o) {
      for (Index i = 0; i < 5; ++i) {
        o[Operand::lse][{0, 0, i}] = rewrite(o[Operand::lse][{0, 0, i}], i);
      }
    };
    CHECK(judge(s, tamper, conventions).findings.empty());
    CHECK(judge(s, tamper).verdict == Verdict::fail);
    CHECK(judge(s, leave, conventions).verdict == Verdict::fail);
  };
  check({.lse_base_2 = true}, [](double lse, Index) { return lse / std::numbers::ln2; });
  check({.empty_row_lse = HUGE_VAL}, [](double lse, Index i) { return i < 2 ? HUGE_VAL : lse; });
  check({.alibi_by_key = true}, [](double lse, Index i) { return lse + double(i - 2) / 256; });
}

TEST_CASE("spare rows are judged only if the subject says that it clears them") {
  const Sample s = sample("fp16/d8/q9+1-k9+1/normal");
  const auto garbage = [](Outputs& o) { o[Operand::o][{0, 0, 9}] = NAN; };
  CHECK(judge(s, garbage).verdict == Verdict::pass);
  CHECK(failed_only(judge(s, garbage, {.clears_spare_rows = true}), Check::zero, "O"));
}

}  // namespace
}  // namespace attncheck::test
