// The inputs of a case while its pattern shapes them. Private to cases/.
#pragma once

#include "cases/random.hpp"
#include "oracle/call_tensors.hpp"

namespace attncheck {

struct Draft {
  const Problem& problem;
  Inputs& inputs;  // a pattern may choose the descales, or else they are chosen to suit its values
  Random& random;
  Tensor& q = inputs[Operand::q];
  Tensor& k = inputs[Operand::k];
  Tensor& v = inputs[Operand::v];
  Tensor& d_o = inputs[Operand::d_o];
  double level = 0;        // about where the scores are, and so where a sink has some weight
  bool far_sinks = false;  // some sinks are far from that
  double sink_step = 0;    // if not 0, each sink is a whole multiple of this from that
};

/// x = change(x, position) for each element.
template <class Change>
void edit(Tensor& tensor, const Change& change) {
  for_each_position(tensor.shape(),
                    [&](const Position& at) { tensor[at] = change(tensor[at], at); });
}

// The patterns of exact_weights.cpp.
void exact(Draft& d);
void exact_low(Draft& d);

}  // namespace attncheck
