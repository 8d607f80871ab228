#include "oracle/fast.hpp"

#include <omp.h>

#include "oracle/exact.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

double largest(const Tensor& tensor) {
  return distance(tensor, Tensor(tensor.shape()));
}

void check_tiers_agree(const Sample& s) {
  Intermediates<double> fast_steps(s.problem);
  Intermediates<double> exact_steps(s.problem);
  const Outputs fast = fast_attention(s.problem, s.inputs, &fast_steps);
  const Outputs exact = exact_attention(s.problem, s.inputs, &exact_steps);

  // The size of one term of each sum. P is at most 1.
  const double v = largest(s.inputs[Operand::v]);
  const double d_o = largest(s.inputs[Operand::d_o]);
  const double ds = v * d_o / (1 - s.problem.dropout);
  const double scale = std::abs(s.problem.scale);
  const double q = largest(s.inputs[Operand::q]);
  const double k = largest(s.inputs[Operand::k]);
  const PerOperand<double> term{{Operand::o, v},
                                {Operand::lse, std::max(1.0, scale * q * k)},
                                {Operand::dq, scale * ds * k},
                                {Operand::dk, scale * ds * q},
                                {Operand::dv, d_o},
                                {Operand::dbias, ds},
                                {Operand::dsinks, ds}};
  for (const Operand output : kOutputs) {
    CAPTURE(name_of(output));
    CHECK(distance(fast[output], exact[output]) <= 1e-12 * term[output]);
  }
  CHECK(distance(fast_steps.p, exact_steps.p) <= 1e-12);
  CHECK(distance(fast_steps.delta, exact_steps.delta) <= 1e-12 * ds);
  CHECK(distance(fast_steps.ds, exact_steps.ds) <= 1e-12 * ds);
}

TEST_CASE("the fast tier agrees with the exact one on every mix of features") {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    check_tiers_agree(random_sample(seed));
    check_tiers_agree(random_feature_sample(seed));
  }
}

TEST_CASE("the fast tier agrees with the exact one across its blocks, and on hard values") {
  for (const char* id :
       {"fp16/d4/q260-k40-br/normal", "bf16/d4/q129-k131-h2x1-w20,3/sharp",
        "fp16/d2/q131-k530-br/normal", "fp16/d4/q100,60-k9,30-tl/rising",
        "bf16/d16/q9-k40/low-scores", "fp16/d16/q9-k40-br/shifted", "bf16/d16/q9-k40/one-hot",
        "bf16/d8/q9-k40/large-v", "fp16/d8/q3-k0/normal", "fp16/d8/q0-k3/normal",
        "fp16/d2/q131-k140-h2-br-dbias-sinks-dsinks-bias.k/normal"}) {
    CAPTURE(std::string(id));
    check_tiers_agree(sample(id));
  }
}

TEST_CASE("the fast tier agrees with the exact one under a broadcast bias and a wider V") {
  Random random(0, "bias");
  for (const Shape& shape : {Shape{2, 2, 5, 7}, Shape{1, 2, 1, 7}, Shape{2, 1, 5, 1}}) {
    Sample s = sample("fp32/d3/q5-k7-b2-h2x1-br/normal");
    s.problem.value_size = 6;
    s.inputs[Operand::v] = random.normal(s.problem.value_shape());
    s.inputs[Operand::d_o] = random.normal(s.problem.output_shape());
    Tensor bias = random.normal(shape);
    for (double& x : bias.values()) x = x < -0.3 ? -HUGE_VAL : x;
    s.inputs[Operand::bias] = bias;
    check_tiers_agree(s);
  }
}

TEST_CASE("a row that sees nothing has O = 0, LSE = -inf and no gradient, exactly") {
  const Sample s = sample("fp16/d4/q5-k2-br/normal");
  const Reference r = bounded_attention(s.problem, s.inputs);
  for_each_position({1, 1, 3, 4}, [&](const Position& at) {
    CHECK(r.values[Operand::o][at] == 0);
    CHECK(r.values[Operand::dq][at] == 0);
    CHECK(r.bounds[Operand::o][at] == 0);
    CHECK(r.values[Operand::lse][{0, 0, at.row}] == -HUGE_VAL);
  });
}

TEST_CASE("a hidden key has no effect, however large its values") {
  Sample s = sample("bf16/d4/q3-k3-br/normal");
  const Outputs before = fast_attention(s.problem, s.inputs);
  std::ranges::fill(s.inputs[Operand::k].row(0, 0, 2), 1e38);
  std::ranges::fill(s.inputs[Operand::v].row(0, 0, 2), 1e38);
  const Outputs after = fast_attention(s.problem, s.inputs);
  for_each_position({1, 1, 2, 4}, [&](const Position& at) {
    CHECK(after[Operand::o][at] == before[Operand::o][at]);
    CHECK(after[Operand::dq][at] == before[Operand::dq][at]);
  });
}

TEST_CASE("the number of threads changes no bit") {
  const Sample s = sample("fp16/d16/q700-k1300-h4x2-w700,20-dbias-sinks-dsinks-bias.k/normal");
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Reference one = bounded_attention(s.problem, s.inputs);
  omp_set_num_threads(3);
  const Reference three = bounded_attention(s.problem, s.inputs);
  omp_set_num_threads(threads);
  for (const Operand output : kOutputs) {
    CHECK(one.values[output] == three.values[output]);
    CHECK(one.bounds[output] == three.bounds[output]);
  }
}

TEST_CASE("the exact tier refuses hours of work") {
  const Problem huge{.queries = 4096, .keys = 4096, .head_size = 64};
  CHECK(mentions(refusal([&] { exact_attention(huge, {}); }), "exact tier"));
}

}  // namespace
}  // namespace attncheck::test
