#include "gradcheck/gradcheck.hpp"

#include <cmath>

#include "oracle/fast.hpp"
#include "oracle/real50.hpp"
#include "oracle/split.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

template <class Real>
GradientCheck differentiate(const Problem& problem, BasicInputs<Real> in, Index splits,
                            const DifferenceRule& rule, const BasicOutputs<Real>& analytic) {
  using std::abs;
  if (!in.backward()) throw InputError("a gradient check needs do");
  const std::vector<Range> parts = even_partition(problem.keys, splits);
  const std::span<const Real> d_o = in[Operand::d_o].values();
  const auto objective = [&] {
    return dot<Real>(d_o, split_attention(problem, in, parts)[Operand::o].values());
  };

  GradientCheck check{.tolerance = rule.tolerance};
  for (const Operand gradient : kGradients) {
    if (!has_operand(problem, gradient)) continue;
    BasicTensor<Real>& x = in[info_of(gradient).gradient_of.value()];
    check.differences[gradient] = Tensor(x.shape());
    for_each_position(x.shape(), [&](const Position& at) {
      const Real centre = x[at];
      x[at] = centre + rule.step;
      const Real above = objective();
      x[at] = centre - rule.step;
      const Real below = objective();
      x[at] = centre;

      const Real difference = (above - below) / (2 * rule.step);
      const auto error = static_cast<double>(abs(difference - analytic[gradient][at]));
      check.differences[gradient][at] = static_cast<double>(difference);
      // std::max would drop a NaN.
      check.error[gradient] = std::isnan(error) ? HUGE_VAL : std::max(check.error[gradient], error);
    });
  }
  return check;
}

}  // namespace

std::string_view name_of(Precision precision) {
  return precision == Precision::digits50 ? "50-digit" : "float64";
}

GradientCheck check_gradients(const Problem& problem, const Inputs& inputs, Index splits,
                              Precision precision) {
  if (precision == Precision::float64) {
    return check_gradients(problem, inputs, splits, fast_attention(problem, inputs));
  }
  const BasicInputs<Real50> exact = convert<Real50>(inputs);
  return differentiate(problem, exact, splits, rule_for(precision),
                       textbook_attention(problem, exact));
}

GradientCheck check_gradients(const Problem& problem, const Inputs& inputs, Index splits,
                              const Outputs& claimed) {
  return differentiate(problem, inputs, splits, rule_for(Precision::float64), claimed);
}

}  // namespace attncheck
