#include "gate/model/model.hpp"

namespace attncheck {

Model Model::with_splits(Index splits) const {
  Model model = *this;
  if (splits > 0) model.method.splits = splits;
  return model;
}

Conventions Model::followed(Conventions asked) const {
  if (fault == Fault::lse_base) asked.lse_base_2 = !asked.lse_base_2;
  if (fault == Fault::empty_lse) {
    asked.empty_row_lse = asked.empty_row_lse == HUGE_VAL ? -HUGE_VAL : HUGE_VAL;
  }
  return asked;
}

Outputs Model::run(const Problem& problem, const Inputs& inputs,
                   const Conventions& conventions) const {
  Outputs outputs = zero_outputs<double>(problem, inputs.backward());
  forward(problem, inputs, outputs);
  if (inputs.backward()) backward(problem, inputs, outputs);
  if (method.delta == Delta::wide_o) {
    for (double& x : outputs[Operand::o].values()) x = round_to(problem.dtype, x);
  }
  to_convention(problem, followed(conventions), outputs[Operand::lse]);
  return outputs;
}

}  // namespace attncheck
