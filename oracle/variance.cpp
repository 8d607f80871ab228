#include "oracle/variance.hpp"

#include <cmath>

namespace attncheck {
namespace {

double square(double x) {
  return x * x;
}

/// Vr: a value below `floor` may be lost whole, and the others err evenly within W.
Row rounding_variance(const Row& x, double u, double floor) {
  return (x < floor).select(x.square(), rounding_error(x, u, floor).square() / 3);
}

/// Turns row r of fv.s from the sums of the squared terms into the variances of the scores.
/// Returns the variance of an error that they all share.
double score_variances(const Block& block, const Rounding& type, const Forward& f,
                       const Matrix& products, ForwardVariances& fv, Index r) {
  const Problem& problem = block.problem;
  const auto p = block.visible(f.p, r);
  const Row x = problem.scale * block.visible(products, r);
  auto v = block.visible(fv.s, r);
  v *= square(problem.scale);

  // Scaling by a factor near a power of two rounds every element the same way, by up to u / 2.
  const double mean = (p * x).sum();
  v = type.dot(problem.head_size).variance * (v + x.square()) +
      square(type.prescale) * (v / 3 + (x - mean).square() / 4);
  if (const double cap = problem.softcap; cap > 0) {
    const auto t = block.visible(f.t, r);
    v = v * (1 - t.square()).square() + (cap * (type.tanh_error * t.abs() + 4 * kW)).square() / 3;
  }
  const Row e0 = 4 * kW * block.visible(f.s, r).abs() + shift_error(block, f, r) + type.exp_error;
  v = (p > 0).select(v + e0.square() / 3, 0);
  return square(type.prescale * mean) / 4;
}

}  // namespace

Squares::Squares(const Inputs& inputs) : k(inputs[Operand::k]), v(inputs[Operand::v]) {
  for (Tensor* tensor : {&k, &v}) {
    for (double& x : tensor->values()) x *= x;
  }
}

void add_final_variance(const Rounding& type, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> variance) {
  variance = truth.binaryExpr(
      variance, [&](double t, double v) { return type.variance_after_rounding(t, v); });
}

ForwardVariances forward_variances(const Block& block, const Rounding& type, const Squares& squares,
                                   const Forward& f) {
  const MatrixView q = block.of_queries(block.inputs[Operand::q]);
  const MatrixView k = block.of_keys(block.inputs[Operand::k]);
  const Matrix products = times_transposed(q, k);
  ForwardVariances fv{.s = times_transposed(q.cwiseAbs2(), block.of_keys(squares.k)),
                      .p = block.zeros(),
                      .o = Matrix::Zero(f.o.rows(), f.o.cols()),
                      .lse = Vector::Zero(f.o.rows())};

  for (Index r = 0; r < block.rows.size(); ++r) {
    if (std::isinf(f.max[r])) continue;
    const auto p = block.visible(f.p, r);
    const SumError sum = type.output_sum(p.size());
    const double shared = score_variances(block, type, f, products, fv, r);
    const Row vp = rounding_variance(p, type.u, type.weight_floor(f.sum[r])) +
                   p.square() * block.visible(fv.s, r);
    block.visible(fv.p, r) = vp + sum.variance * p.square();
    fv.o.row(r) =
        (vp.sum() + sum.variance) * f.o.row(r).array().square() + sum.underflow * type.eta / 3;
    fv.lse[r] = vp.sum() + shared + square(shift_error(block, f, r) + sum_error(p.size()) / 2);
  }
  fv.o += times(fv.p, block.of_keys(squares.v));
  add_final_variance(type, f.o, fv.o);
  return fv;
}

BackwardVariances backward_variances(const Block& block, const Rounding& type,
                                     const Squares& squares, const Forward& f,
                                     const ForwardVariances& fv, const MatrixView& d_o,
                                     const Backward& g, const Matrix& delta_reach) {
  const Problem& problem = block.problem;
  const SumError dot = type.dot(problem.value_size);
  const double least_scaling = ds_scalings(problem).first;
  const double scaled_operand = square(type.prescale) / 3;

  const Matrix do_squared = d_o.cwiseAbs2();
  const Matrix dp_terms = times_transposed(do_squared, block.of_keys(squares.v));
  Matrix for_dq = block.zeros();
  Matrix for_dk = block.zeros();
  Matrix for_dv = block.zeros();
  BackwardVariances gv{.dq = Matrix::Zero(g.dq.rows(), g.dq.cols())};

  for (Index r = 0; r < block.rows.size(); ++r) {
    if (std::isinf(f.max[r])) continue;
    const auto p = block.visible(f.p, r);
    const auto vs = block.visible(fv.s, r);
    const auto ds = block.visible(g.ds, r);
    const Row c2 = block.visible(g.c, r).square();
    const Row dp2 = (block.visible(g.c, r) + g.delta[r]).square();
    const SumError over_keys = type.gradient_sum(p.size());
    const double over_queries = fv.lse[r] + key_gradient_sum(block, type, r).variance;

    const Row vp = rounding_variance(p, type.u, type.eta) + p.square() * vs;
    block.visible(for_dv, r) = vp + over_queries * p.square();

    // The second term is for the weights' errors, which all channels of O share.
    const double v_delta =
        do_squared.row(r).dot(fv.o.row(r)) + (block.visible(fv.p, r) * dp2.max(c2)).sum();
    Row from_delta = p.square() * v_delta;
    Row vds = vp * c2 + p.square() * (dot.variance * (block.visible(dp_terms, r) + dp2) +
                                      dot.underflow * type.eta / 3);
    if (const double cap = problem.softcap; cap > 0) {
      const Row t2 = block.visible(f.t, r).square();
      vds = vds * (1 - t2).square() + p.square() * c2 * (4 * t2 * vs / square(cap) + square(kW));
      from_delta *= (1 - t2).square();
    }
    vds += rounding_variance(ds.abs() + from_delta.sqrt(), type.u, type.eta / least_scaling) +
           scaled_operand * ds.square();
    block.visible(for_dq, r) = vds + over_keys.variance * ds.square();
    block.visible(for_dk, r) = vds + from_delta + over_queries * ds.square();
    gv.dq.row(r) = v_delta * delta_reach.row(r).array().square() +
                   (fv.lse[r] + over_keys.variance) * g.dq.row(r).array().square() +
                   over_keys.underflow * type.eta / 3;
  }

  const double scale2 = square(problem.scale);
  gv.dq += scale2 * times(for_dq, block.of_keys(squares.k));
  gv.dk = {std::move(for_dk), scale2 * block.of_queries(block.inputs[Operand::q]).cwiseAbs2()};
  gv.dv = {std::move(for_dv), do_squared};
  add_final_variance(type, g.dq, gv.dq);
  return gv;
}

}  // namespace attncheck
