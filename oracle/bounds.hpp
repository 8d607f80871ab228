// The `strict` worst-case bound of one block. Names follow docs/bounds.md.
// Private to the oracle, since it brings in Eigen.
#pragma once

#include "oracle/block.hpp"

namespace attncheck {

/// |K| and |V|, which every block of a head needs.
struct Magnitudes {
  Tensor k;
  Tensor v;

  explicit Magnitudes(const Inputs& inputs);
};

struct ForwardBounds {
  Matrix e;    // of each score
  Matrix t;    // of each tanh; only with a softcap
  Matrix o;    // infinite in a row that has no bound
  Vector lse;  // likewise
};

struct BackwardBounds {
  Matrix dq;
  Matrix dk;  // this block's share, before any rounding to the kernel's type
  Matrix dv;  // likewise
};

ForwardBounds bound_forward(const Block& block, const Magnitudes& abs, const Forward& f);

BackwardBounds bound_backward(const Block& block, const Magnitudes& abs, const Forward& f,
                              const ForwardBounds& fb, const MatrixView& d_o, const Backward& g);

/// Adds the cost of rounding to `type` to each element of `bound`.
void add_final_rounding(DType type, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> bound);

}  // namespace attncheck
