// The worst-case bound of one block. docs/bounds.md derives it, and each symbol in the comments
// here is one of that page's terms. Private to the oracle, since it brings in Eigen.
#pragma once

#include "oracle/block.hpp"
#include "oracle/rounding.hpp"

namespace attncheck {

/// A key that stays this far below the maximum, error and all, has a weight of 0 in float32.
inline constexpr double kNegligible = 200;

/// What every block of a problem needs.
struct BoundContext {
  Rounding rounding;
  Tensor abs_k;
  Tensor abs_v;

  BoundContext(const Problem& problem, const Inputs& inputs, Profile profile);
};

struct ForwardBounds {
  Matrix scores;  // E
  Matrix tanh;    // bt; only with a softcap
  Matrix o;       // bO; infinite in a row that has no bound
  Vector lse;     // bL; infinite in the same rows
};

struct BackwardBounds {
  Matrix dq;  // bdQ
  // The block's shares of bdK and bdV, before any rounding to the kernel's type.
  KeyProduct dk;
  KeyProduct dv;
  // Its shares of bdBias and bdSinks, if the problem has those gradients.
  Matrix dbias;
  Matrix dsinks;
  // The block's rows of the three tensors of DeltaShare.
  Matrix dq_per_delta;
  Vector delta_from_any_o;
  Vector delta_from_wide_o;
};

ForwardBounds bound_forward(const Block& block, const BoundContext& context, const Forward& f);

BackwardBounds bound_backward(const Block& block, const BoundContext& context, const Forward& f,
                              const ForwardBounds& forward_bounds, const MatrixView& d_o,
                              const Backward& g);

// The terms that both passes use, and the variances too.

/// fin: adds the cost of rounding to the kernel's type to each element of `bound`.
void add_final_rounding(const Rounding& rounding, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> bound);

/// W: the error of rounding values up to x, where underflow costs at most `floor`.
Row rounding_error(const Row& x, double u, double floor);

/// 4w (|m| + |L|): the float32 error of scaling a score of row r, subtracting the maximum or LSE
/// and changing to base 2, apart from the share of the score's own size. That is four roundings in
/// all.
double shift_error(const Block& block, const Forward& f, Index r);

/// Ez: the error of the sink's score in row r, or 0 if it has no weight.
double sink_error(const Block& block, const Rounding& rounding, const Forward& f, Index r);

/// ν: the errors of the steps that eager attention rounds to 16 bits, for the scores of row r,
/// whose scaled products are x.
struct StepErrors {
  Row of_product;  // u |x|, once as it is formed and once as it is scaled
  Row of_bias;     // u |S| if something is added to it
  Row of_shift;    // u |S - m|
};
StepErrors step_errors(const Block& block, const Rounding& rounding, const Forward& f, Index r,
                       const Row& x);

/// How many more times than a fused kernel eager attention rounds dS: as it is scaled, and at each
/// of a softcap's three steps.
int further_ds_roundings(const Problem& problem, const Rounding& rounding);

struct WeightRounding {
  double u;       // the relative error of rounding a weight in the forward pass
  Index nonzero;  // the weights that are large enough to add to the error of P V
};

/// uP. It is less than FP8's u in a row whose weights are all near powers of two times one another,
/// since rounding moves a number no further than to the nearest power of two.
WeightRounding weight_rounding(const Block& block, const Rounding& rounding, const Forward& f,
                               Index r, const RowView& score_error);

/// The least and the most that dS may have been multiplied by when it is rounded.
std::pair<double, double> ds_scalings(const Problem& problem);

/// G(n): the error of the sums over queries that give dK and dV, for the keys that row r sees.
SumError key_gradient_sum(const Block& block, const Rounding& rounding, Index r);

/// |Q| for the block's rows, where an element that may underflow when it is scaled counts as
/// larger.
Matrix abs_queries(const Block& block, const Rounding& rounding);

/// e^x - 1, for errors of scores. The subtraction costs 1e-16, and every E exceeds 1e-6.
Row exp_minus_1(Row x);

/// The relative error of two steps that have these relative errors.
inline double compound(double a, double b) {
  return a + b + a * b;
}

}  // namespace attncheck
