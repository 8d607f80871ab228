// The variance of a correct kernel's error in one block, if its roundings are independent. Names
// follow docs/bounds.md. Private to the oracle, since it brings in Eigen.
#pragma once

#include "oracle/bounds.hpp"

namespace attncheck {

/// The squares of K and V, which every block needs.
struct Squares {
  Tensor k;
  Tensor v;

  explicit Squares(const Inputs& inputs);
};

struct ForwardVariances {
  Matrix s;  // of each score
  Matrix p;  // of each weight, as P V gets it
  Matrix o;
  Vector lse;
};

struct BackwardVariances {
  Matrix dq;
  KeyProduct dk;  // this block's share, before any rounding to the kernel's type
  KeyProduct dv;  // likewise
  Matrix dbias;   // likewise; empty if the problem has no such gradient
  Matrix dsinks;  // likewise
};

ForwardVariances forward_variances(const Block& block, const Rounding& rounding,
                                   const Squares& squares, const Forward& f,
                                   const ForwardBounds& bounds);

BackwardVariances backward_variances(const Block& block, const Rounding& rounding,
                                     const Squares& squares, const Forward& f,
                                     const ForwardVariances& of_forward, const MatrixView& d_o,
                                     const Backward& g, const Matrix& dq_per_delta);

/// Adds the variance of rounding to the kernel's type to each element of `variance`.
void add_final_variance(const Rounding& rounding, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> variance);

}  // namespace attncheck
