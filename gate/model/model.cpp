#include "gate/model/model.hpp"

#include "cases/random.hpp"

namespace attncheck {

Model Model::with_splits(Index splits) const {
  Model model = *this;
  if (splits > 0) model.method.splits = splits;
  return model;
}

Tensor Model::draw_keep_mask(const Problem& problem, std::uint64_t seed) const {
  const double rate = problem.dropout * (fault == Fault::dropout_rate ? 0.8 : 1);
  Random random(seed, "keep");
  Tensor keep(shape_of(problem, Operand::keep));
  for (double& x : keep.values()) x = double(random.uniform() > rate);
  // Each element is copied from one that comes before it, or from itself.
  for_each_position(keep.shape(), [&](const Position& at) {
    Position from = at;
    if (fault == Fault::dropout_same_heads) from.head = 0;
    if (fault == Fault::dropout_same_sequences) from.batch = 0;
    if (fault == Fault::dropout_same_rows) from.row %= 16;
    if (fault == Fault::dropout_same_keys) from.column %= 64;
    keep[at] = keep[from];
  });
  return keep;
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
    for (double& x : outputs[Operand::o].values()) x = round_to(problem.output_type(), x);
  }
  to_convention(problem, followed(conventions), outputs[Operand::lse]);
  return outputs;
}

}  // namespace attncheck
