// The values of a call's operands: the inputs that go to the oracle and the kernel, and the outputs
// that come back from either.
#pragma once

#include <cmath>

#include "oracle/problem.hpp"

namespace attncheck {

/// An operand that the call lacks is an absent tensor. The ALiBi slopes and the offsets of a packed
/// batch are always absent here, since the Problem holds them.
template <class Real>
struct BasicInputs : PerOperand<BasicTensor<Real>> {
  using PerOperand<BasicTensor<Real>>::PerOperand;

  /// Whether they ask for the backward pass.
  [[nodiscard]] bool backward() const { return bool((*this)[Operand::d_o]); }

  [[nodiscard]] Real bias_at(const Position& at) const {
    const BasicTensor<Real>& bias = (*this)[Operand::bias];
    return bias ? bias.broadcast(at) : Real(0);
  }

  /// Whether the bias hides a key that Problem::visible_keys() leaves to the query.
  [[nodiscard]] bool hides(const Position& at) const { return bias_at(at) == -HUGE_VAL; }
};

using Inputs = BasicInputs<double>;

/// An output that was not asked for, or that a kernel did not give, is an absent tensor.
template <class Real>
using BasicOutputs = PerOperand<BasicTensor<Real>>;

using Outputs = BasicOutputs<double>;

template <class Real>
BasicInputs<Real> convert(const Inputs& inputs) {
  BasicInputs<Real> result;
  for (const Operand operand : kOperands) result[operand] = BasicTensor<Real>(inputs[operand]);
  return result;
}

template <class Real>
BasicOutputs<Real> zero_outputs(const Problem& problem, bool backward) {
  BasicOutputs<Real> result;
  for (const Operand output : kOutputs) {
    if (backward || !is_gradient(output)) {
      result[output] = BasicTensor<Real>(shape_of(problem, output));
    }
  }
  return result;
}

/// The operands that a Problem holds, as tensors.
Inputs operands_in(const Problem& problem);

/// Calls visit(Operand, const Tensor&) for every input of a call, those of the Problem included.
template <class Visit>
void for_each_input(const Problem& problem, const Inputs& inputs, const Visit& visit) {
  const Inputs held = operands_in(problem);
  for (const Operand operand : kOperands) {
    if (const Tensor& tensor = held[operand] ? held[operand] : inputs[operand]) {
      visit(operand, tensor);
    }
  }
}

/// The steps between inputs and outputs, for tests and worked examples. Quadratic in size.
template <class Real>
struct Intermediates {
  BasicTensor<Real> p;      // (B, H, Sq, Sk)
  BasicTensor<Real> delta;  // (B, H, Sq, 1): rowsum(dO * O)
  BasicTensor<Real> ds;     // (B, H, Sq, Sk): the gradient of what softmax is given

  explicit Intermediates(const Problem& problem)
      : p(problem.score_shape()), delta(problem.row_shape()), ds(problem.score_shape()) {}
};

}  // namespace attncheck
