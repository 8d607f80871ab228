#include "gradcheck/gradcheck.hpp"

#include "cases/worked.hpp"
#include "oracle/fast.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

TEST_CASE("central differences agree with the analytic gradients, for every split count") {
  for (const SmallProblem& small : gradcheck_problems(1)) {
    for (Index splits = 1; splits <= small.problem.keys + 1; ++splits) {
      CAPTURE(small.name);
      CAPTURE(splits);
      const GradientCheck exact =
          check_gradients(small.problem, small.inputs, splits, Precision::digits50);
      const GradientCheck fast =
          check_gradients(small.problem, small.inputs, splits, Precision::float64);
      for (const Operand gradient : kGradients) {
        CHECK(exact.error[gradient] <= 1e-25);
        CHECK(fast.error[gradient] <= 1e-7);
      }
    }
  }
}

TEST_CASE("one wrong element of any gradient fails the check") {
  const Sample s = sample("fp32/d2/q2-k3-dbias-sinks-dsinks-bias.qk/normal");
  const Outputs right = fast_attention(s.problem, s.inputs);
  CHECK(check_gradients(s.problem, s.inputs, 2, right).passed());
  for (const Operand gradient : kGradients) {
    for (const double damage : {1e-6, double{NAN}}) {
      Outputs wrong = right;
      wrong[gradient][{}] += damage;
      CHECK_FALSE(check_gradients(s.problem, s.inputs, 2, wrong).passed());
    }
  }
}

}  // namespace
}  // namespace attncheck::test
