#include "gate/model/model.hpp"

#include "gate/judge/judge.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

/// The worked example, in two splits.
Outputs worked(Fault fault) {
  const Sample s = sample("fp32/d1/q1-k4-scale1/worked");
  return Model{{.splits = 2}, fault}.run(s.problem, s.inputs);
}

TEST_CASE("the model gives the worked example, and both of its counter-examples") {
  const auto near = [](double x) { return doctest::Approx(x).epsilon(1e-6); };
  CHECK(worked(Fault::none)[Operand::o][{}] == near(1.61295498251793773));
  CHECK(worked(Fault::none)[Operand::dk][{0, 0, 2}] == near(-0.50933657351695157));
  CHECK(worked(Fault::splits_averaged)[Operand::o][{}] == near(2.66853270779337355));
  CHECK(worked(Fault::split_own_delta)[Operand::dk][{}] == near(-0.0907332086639));
  CHECK(worked(Fault::split_own_delta)[Operand::dk][{0, 0, 3}] == near(0.119565512169));
}

TEST_CASE("every variant meets its profile on every mix of features, with a bias too") {
  constexpr std::array kTypes{"fp16", "bf16", "fp32"};
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Sample s = random_sample(seed, kTypes.at(seed % 3));
    if (seed % 2 == 0 && !s.problem.packed()) {
      s.inputs[Operand::bias] = Random(seed, "bias").normal(s.problem.score_shape());
      for (double& x : s.inputs[Operand::bias].values()) {
        x = x < -1 ? -HUGE_VAL : round_to(DType::fp16, x);
      }
    }
    for (const Variant& variant : all_variants()) {
      if (!variant.applies_to(s.problem)) continue;
      CAPTURE(seed);
      CAPTURE(variant.name);
      const Judge judge(s.problem, s.inputs, {}, own_tensors(variant.profile));
      const Outputs got = Model{variant.method}.run(s.problem, s.inputs);
      const CaseResult result = judge.verdict_on(got);
      CHECK_MESSAGE(!result.is_suspect(), result.findings.at(0).message);
    }
  }
}

TEST_CASE("every variant meets its profile with masks, sinks, dropout and FP8, in every mix") {
  constexpr std::array kTypes{"fp16",      "bf16",      "fp32",      "e4m3",     "e5m2",
                              "fp16+e4m3", "bf16+e5m2", "fp32+fp16", "fp32+bf16"};
  for (std::uint64_t seed = 0; seed < 450; ++seed) {
    const Sample s = random_feature_sample(seed, kTypes.at(seed % kTypes.size()));
    for (const Variant& variant : all_variants()) {
      if (!variant.applies_to(s.problem)) continue;
      CAPTURE(seed);
      CAPTURE(variant.name);
      const Judge judge(s.problem, s.inputs, {}, {variant.profile});
      CHECK(judge.verdict_on(Model{variant.method}.run(s.problem, s.inputs)).cause() == "");
    }
  }
}

TEST_CASE("a fault that is said not to affect a problem changes no bit of it") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const Sample s =
        seed % 4 < 2 ? random_sample(seed, "fp16") : random_feature_sample(seed, "fp16");
    const Method method{.rows = 4, .keys = 4, .splits = Index(1 + seed % 2)};
    const Outputs sound = Model{method}.run(s.problem, s.inputs);
    for (const FaultInfo& info : all_faults()) {
      if (can_affect(info.fault, s.problem, method.splits)) continue;
      CAPTURE(info.name);
      const Outputs got = Model{method, info.fault}.run(s.problem, s.inputs);
      CHECK(std::ranges::all_of(kOutputs, [&](Operand o) { return got[o] == sound[o]; }));
    }
  }
}

TEST_CASE("with a focus, that row comes out as it does in a whole run") {
  const Sample s = sample("bf16/d8/q70,5-k90,33-h4x2-br/normal");
  const Position at{0, 1, 66};
  for (const FaultInfo& info : all_faults()) {
    const Model model{{.rows = 16, .keys = 16, .splits = 2}, info.fault};
    Outputs whole = zero_outputs<double>(s.problem, true);
    model.forward(s.problem, s.inputs, whole);
    model.backward(s.problem, s.inputs, whole);
    for (const Operand output : {Operand::o, Operand::dq, Operand::dk}) {
      Outputs part = whole;
      std::ranges::fill(part[output].values(), 7);
      const Focus focus{output, at};
      is_gradient(output) ? model.backward(s.problem, s.inputs, part, focus)
                          : model.forward(s.problem, s.inputs, part, focus);
      CAPTURE(info.name);
      CHECK((part[output][at] == whole[output][at] ||
             (std::isnan(part[output][at]) && std::isnan(whole[output][at]))));
    }
  }
}

}  // namespace
}  // namespace attncheck::test
