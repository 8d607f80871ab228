// The values of a call's operands: the inputs that go to the oracle and the kernel, and the outputs
// that come back from either.
#pragma once

#include <cmath>

#include "oracle/problem.hpp"

namespace attncheck {

/// An operand that the call lacks is an absent tensor. The ALiBi slopes, the offsets of a packed
/// batch and the used lengths are always absent here, since the Problem holds them.
template <class Real>
struct BasicInputs : PerOperand<BasicTensor<Real>> {
  using PerOperand<BasicTensor<Real>>::PerOperand;

  /// Whether they ask for the backward pass.
  [[nodiscard]] bool backward() const { return bool((*this)[Operand::d_o]); }

  [[nodiscard]] bool has_mask_or_bias() const {
    return (*this)[Operand::mask] || (*this)[Operand::bias];
  }

  /// Whether two queries of a head may differ in their mask or bias.
  [[nodiscard]] bool masks_each_query() const {
    return (*this)[Operand::mask].shape().rows > 1 || (*this)[Operand::bias].shape().rows > 1;
  }

  /// What is added to a score. It is -inf where the mask hides the key.
  [[nodiscard]] Real bias_at(const Position& at) const {
    const BasicTensor<Real>& mask = (*this)[Operand::mask];
    const BasicTensor<Real>& bias = (*this)[Operand::bias];
    if (mask && mask.broadcast(at) == 0) return Real(-HUGE_VAL);
    return bias ? bias.broadcast(at) : Real(0);
  }

  /// Whether the mask or the bias hides a key that Problem::visible_keys() leaves to the query.
  [[nodiscard]] bool hides(const Position& at) const { return bias_at(at) == -HUGE_VAL; }

  /// The score of a query's sink, or -inf if it has none.
  [[nodiscard]] Real sink_of(const Problem& problem, const Position& query) const {
    const BasicTensor<Real>& sinks = (*this)[Operand::sinks];
    if (!sinks || problem.is_spare_query(query.batch, query.row)) return Real(-HUGE_VAL);
    return sinks[{.head = query.head}];
  }

  /// What dropout multiplies a weight by: 0 or 1 / (1 - p), and 1 without dropout.
  [[nodiscard]] Real dropout_at(const Problem& problem, const Position& at) const {
    const BasicTensor<Real>& keep = (*this)[Operand::keep];
    return keep ? Real(keep.broadcast(at) / (1 - Real(problem.dropout))) : Real(1);
  }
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

/// The entry of `descales` for a row of Q, K or V. A spare row after the last sequence gets 1.
double descale_of(const Problem& problem, const Tensor& descales, Operand operand,
                  const Position& row);

/// Multiplies Q, K or V by its descales, or divides it. Neither rounds, for values that come from
/// FP8.
void apply_descales(const Problem& problem, const Tensor& descales, Operand operand,
                    Tensor& values);
void remove_descales(const Problem& problem, const Tensor& descales, Operand operand,
                     Tensor& values);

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
