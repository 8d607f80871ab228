#include "oracle/exact.hpp"

#include "oracle/real50.hpp"
#include "oracle/textbook.hpp"
#include "support/errors.hpp"

namespace attncheck {

Outputs exact_attention(const Problem& problem, const Inputs& inputs,
                        Intermediates<double>* steps) {
  const double work = problem.work();
  if (work > kMaxExactWork) {
    throw InputError("the exact tier takes B*H*Sq*Sk*D up to {:.3g}, and this problem has {:.3g}",
                     kMaxExactWork, work);
  }
  std::optional<Intermediates<Real50>> exact_steps;
  if (steps) exact_steps.emplace(problem);

  const auto exact =
      textbook_attention(problem, convert<Real50>(inputs), exact_steps ? &*exact_steps : nullptr);

  if (exact_steps) {
    steps->p = Tensor(exact_steps->p);
    steps->delta = Tensor(exact_steps->delta);
    steps->ds = Tensor(exact_steps->ds);
  }
  Outputs result;
  for (const Operand output : kOutputs) result[output] = Tensor(exact[output]);
  return result;
}

}  // namespace attncheck
