// The worst-case bound of one block. Names follow docs/bounds.md.
// Private to the oracle, since it brings in Eigen.
#pragma once

#include "oracle/block.hpp"
#include "oracle/rounding.hpp"

namespace attncheck {

/// What every block of a problem needs.
struct BoundContext {
  Rounding type;
  Tensor abs_k;
  Tensor abs_v;

  BoundContext(const Problem& problem, const Inputs& inputs, Profile profile);
};

struct ForwardBounds {
  Matrix e;    // of each score
  Matrix t;    // of each tanh; only with a softcap
  Matrix o;    // infinite in a row that has no bound
  Vector lse;  // likewise
};

struct BackwardBounds {
  Matrix dq;
  KeyProduct dk;  // this block's share, before any rounding to the kernel's type
  KeyProduct dv;  // likewise
  // As in DeltaShare.
  Matrix reach;
  Vector delta_from_any_o;
  Vector delta_from_wide_o;
};

ForwardBounds bound_forward(const Block& block, const BoundContext& context, const Forward& f);

BackwardBounds bound_backward(const Block& block, const BoundContext& context, const Forward& f,
                              const ForwardBounds& fb, const MatrixView& d_o, const Backward& g);

/// Adds the cost of rounding to the kernel's type to each element of `bound`.
void add_final_rounding(const Rounding& type, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> bound);

/// W: the error of rounding values up to x, where underflow costs at most `floor`.
Row rounding_error(const Row& x, double u, double floor);

/// The float32 error of scaling a score of row r, subtracting the maximum or LSE and changing to
/// base 2, apart from the share of the score's own size: four roundings in all.
double shift_error(const Block& block, const Forward& f, Index r);

/// The least and the most that dS may have been multiplied by when it is rounded.
std::pair<double, double> ds_scalings(const Problem& problem);

/// Of dK and dV, for the keys that row r sees.
SumError key_gradient_sum(const Block& block, const Rounding& type, Index r);

}  // namespace attncheck
