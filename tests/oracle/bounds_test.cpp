// A bound must be sound: correct kernels stay inside it. And tight: they come near it, and flawed
// ones do not stay inside.

#include "oracle/fast.hpp"
#include "oracle/value_range.hpp"
#include "tests/oracle/rounded_kernel.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr std::array kTypes{"fp16", "bf16", "fp32"};

PerOperand<double> worst_ratios(const Sample& s, Flaw flaw = Flaw::none) {
  const Reference reference = bounded_attention(s.problem, s.inputs);
  const Outputs got = rounded_kernel(s.problem, s.inputs, flaw);
  PerOperand<double> worst;
  for (const Operand output : kOutputs) {
    for_each_position(got[output].shape(), [&](const Position& at) {
      const double truth = reference.values[output][at];
      const double bound = reference.bounds[output][at];
      const double ratio = got[output][at] == truth ? 0 : std::abs(got[output][at] - truth) / bound;
      // A missing bound must not pass for a sound one.
      worst[output] =
          std::isnan(ratio) || std::isinf(bound) ? HUGE_VAL : std::max(worst[output], ratio);
    });
  }
  return worst;
}

void check_sound(const Sample& s) {
  const PerOperand<double> worst = worst_ratios(s);
  for (const Operand output : kOutputs) {
    CAPTURE(name_of(output));
    CHECK(worst[output] <= 1);
  }
}

TEST_CASE("the bound is sound on every mix of features") {
  for (std::uint64_t seed = 0; seed < 900; ++seed) {
    CAPTURE(seed);
    check_sound(random_sample(seed, kTypes.at(seed % 3)));
  }
}

TEST_CASE("the bound is sound on every value pattern") {
  for (const Pattern& pattern : all_patterns()) {
    if (pattern.expectation.may_lack_bound) continue;
    for (const char* type : kTypes) {
      for (const char* shape : {"d64/q20-k150", "d16/q40-k33-h2x1-br", "d32/q9-k70-cap30"}) {
        const std::string id = fmt::format("{}/{}/{}", type, shape, pattern.name);
        CAPTURE(id);
        check_sound(sample(id));
      }
    }
  }
}

TEST_CASE("a large finite bias, used as a mask, costs no row its bound") {
  for (const double hidden : {-1e4, -1e9, -format_of(DType::fp32).max, -HUGE_VAL}) {
    Sample s = sample("fp16/d16/q8-k30/normal");
    Tensor bias({1, 1, 1, 30});
    std::fill(bias.values().begin() + 20, bias.values().end(), hidden);
    s.inputs[Operand::bias] = bias;
    check_sound(s);
    CHECK(worst_ratios(s)[Operand::o] > 0.1);
  }
}

TEST_CASE("the bound is tight: a correct 16-bit kernel uses a good part of it") {
  for (const char* type : {"fp16", "bf16"}) {
    const PerOperand<double> worst =
        worst_ratios(sample(fmt::format("{}/d8/q60-k60-h4-br/sharp", type)));
    CHECK(worst[Operand::o] > 0.25);
    CHECK(worst[Operand::dv] > 0.4);
    CHECK(worst[Operand::dq] > 0.15);
    CHECK(worst[Operand::dk] > 0.15);
  }
}

TEST_CASE("the bound rejects roundings that the profile does not allow") {
  for (const char* type : {"fp16", "bf16"}) {
    const auto of = [&](const char* rest) { return sample(fmt::format("{}/{}", type, rest)); };
    CHECK(worst_ratios(of("d64/q20-k150/shifted"), Flaw::narrow_scores)[Operand::o] > 1);
    CHECK(worst_ratios(of("d64/q20-k600/mean-v"), Flaw::narrow_accumulator)[Operand::o] > 1);
    CHECK(worst_ratios(of("d64/q20-k150/normal"), Flaw::wrong_scale)[Operand::o] > 1);
  }
}

TEST_CASE("the bound abstains on huge scores, and the range of V still holds") {
  const Sample s = sample("bf16/d64/q9-k20-br/huge-scores");
  const Reference reference = bounded_attention(s.problem, s.inputs);
  for (const Operand output : kOutputs) {
    CHECK(std::ranges::all_of(reference.bounds[output].values(),
                              [](double b) { return b == HUGE_VAL; }));
  }
  const ValueRange range = output_range(s.problem, s.inputs, reference.values[Operand::lse]);
  const Tensor o = rounded_kernel(s.problem, s.inputs)[Operand::o];
  for_each_position(o.shape(), [&](const Position& at) {
    CHECK((range.low[at] <= o[at] && o[at] <= range.high[at]));
    CHECK((range.low[at] > 0.7 && range.high[at] < 2.3));  // V lies between 1 and 2
  });
}

TEST_CASE("the bound abstains where dS would overflow fp16") {
  Sample s = sample("fp16/d16/q4-k4/large-v");
  s.inputs[Operand::d_o] = Tensor(s.problem.output_shape(), 64);
  const Outputs bounds = bounded_attention(s.problem, s.inputs).bounds;
  CHECK(bounds[Operand::dq][{}] == HUGE_VAL);
  CHECK(bounds[Operand::dk][{}] == HUGE_VAL);
  CHECK(std::isfinite(bounds[Operand::dv][{}]));
}

}  // namespace
}  // namespace attncheck::test
