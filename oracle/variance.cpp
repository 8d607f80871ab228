#include "oracle/variance.hpp"

#include <cmath>
#include <optional>

#include "oracle/score_gradient.hpp"

namespace attncheck {
namespace {

double square(double x) {
  return x * x;
}

/// Vr: a value below `floor` may be lost whole, and the others err evenly within W.
Row rounding_variance(const Row& x, double u, double floor) {
  return (x < floor).select(x.square(), rounding_error(x, u, floor).square() / 3);
}

/// vS: turns row r of variances.s from the sums of the squared terms into the variances of the
/// scores. Returns the variance of an error that they all share.
double score_variances(const Block& block, const Rounding& rounding, const Forward& f,
                       const Matrix& products, ForwardVariances& variances, Index r) {
  const Problem& problem = block.problem;
  const auto p = block.visible(f.p, r);
  const Row x = problem.scale * block.visible(products, r);
  auto v = block.visible(variances.s, r);
  v *= square(problem.scale);

  // Scaling by a factor near a power of two rounds every element the same way, by up to u / 2.
  const double mean = (p * x).sum();
  v = rounding.dot(problem.head_size, block.of_queries(block.inputs[Operand::q]).row(r).count())
              .variance *
          (v + x.square()) +
      square(rounding.prescale) * (v / 3 + (x - mean).square() / 4);
  std::optional<StepErrors> steps;
  if (rounding.step > 0) {
    steps = step_errors(block, rounding, f, r, x);
    v += (problem.softcap > 0 ? 3 : 2) * steps->of_product.square() / 3;
  }
  if (const double cap = problem.softcap; cap > 0) {
    const auto t = block.visible(f.t, r);
    v = v * (1 - t.square()).square() +
        (cap * (rounding.tanh_error * t.abs() + 4 * kW)).square() / 3;
  }
  if (steps) v += (steps->of_bias.square() + steps->of_shift.square()) / 3;
  const Row of_shift =
      4 * kW * block.visible(f.s, r).abs() + shift_error(block, f, r) + rounding.exp_error;
  v = (p > 0).select(v + of_shift.square() / 3, 0);
  return square(rounding.prescale * mean) / 4;
}

/// The variances that one row's share of dBias or dSinks comes from.
struct RowVariances {
  const Row& ds;  // before a softcap, and apart from delta and its own rounding
  double delta;
  double lse;
};

Row dbias_variance(const Block& block, const Rounding& rounding, const Forward& f,
                   const Backward& g, Index r, const RowVariances& of) {
  const Problem& problem = block.problem;
  const RowView p = block.view(f.p, r);
  const Row ds = p * block.view(g.c, r);
  // A row's keys share the error of delta, so in a sum over them it adds up, and not its square.
  const Row from_delta = (problem.bias.value().key ? Row(p.square()) : Row(p)) * of.delta;
  return of.ds + from_delta +
         rounding_variance(ds.abs() + p * std::sqrt(of.delta), rounding.u,
                           rounding.eta / ds_scalings(problem).first) +
         (of.lse + score_gradient_sum(problem, rounding, Operand::dbias).variance) * ds.square();
}

double dsinks_variance(const Block& block, const Rounding& rounding, const Forward& f,
                       const Backward& g, Index r, const RowVariances& of) {
  const double relative = square(sink_error(block, rounding, f, r)) / 3 + of.lse +
                          score_gradient_sum(block.problem, rounding, Operand::dsinks).variance;
  return square(f.sink[r]) * (of.delta + relative * square(g.delta[r]));
}

}  // namespace

Squares::Squares(const Inputs& inputs) : k(inputs[Operand::k]), v(inputs[Operand::v]) {
  for (Tensor* tensor : {&k, &v}) {
    for (double& x : tensor->values()) x *= x;
  }
}

void add_final_variance(const Rounding& rounding, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> variance) {
  variance = truth.binaryExpr(
      variance, [&](double t, double v) { return rounding.variance_after_rounding(t, v); });
}

ForwardVariances forward_variances(const Block& block, const Rounding& rounding,
                                   const Squares& squares, const Forward& f,
                                   const ForwardBounds& bounds) {
  const MatrixView q = block.of_queries(block.inputs[Operand::q]);
  const MatrixView k = block.of_keys(block.inputs[Operand::k]);
  const Matrix products = times_transposed(q, k);
  ForwardVariances variances{.s = times_transposed(q.cwiseAbs2(), block.of_keys(squares.k)),
                             .p = block.zeros(),
                             .o = Matrix::Zero(f.o.rows(), f.o.cols()),
                             .lse = Vector::Zero(f.o.rows())};

  for (Index r = 0; r < block.rows.size(); ++r) {
    const double of_sink = square(sink_error(block, rounding, f, r)) / 3;
    if (!f.sees_keys[r]) {
      variances.lse[r] = of_sink;
      continue;
    }
    const auto p = block.visible(f.p, r);
    const auto [u, nonzero] = weight_rounding(block, rounding, f, r, block.view(bounds.scores, r));
    const SumError sum = rounding.output_sum(p.size(), nonzero);
    const double shared = score_variances(block, rounding, f, products, variances, r);
    // vP = Vr(P, η / l) + P² vS
    const Row of_weights = rounding_variance(p, u, rounding.weight_floor(f.sum[r])) +
                           p.square() * block.visible(variances.s, r);
    block.visible(variances.p, r) = of_weights + sum.variance * p.square();
    const double of_sum = of_weights.sum() + square(f.sink[r]) * of_sink;
    variances.o.row(r) =
        (of_sum + sum.variance) * f.o.row(r).array().square() + sum.underflow * rounding.eta / 3;
    variances.lse[r] = of_sum + shared + square(shift_error(block, f, r) + sum_error(p.size()) / 2);
  }
  const MatrixView v = block.of_keys(squares.v);
  variances.o += f.dropout.size() > 0 ? times(variances.p.cwiseProduct(f.dropout.cwiseAbs2()), v)
                                      : times(variances.p, v);
  add_final_variance(rounding, f.o, variances.o);
  return variances;
}

BackwardVariances backward_variances(const Block& block, const Rounding& rounding,
                                     const Squares& squares, const Forward& f,
                                     const ForwardVariances& of_forward, const MatrixView& d_o,
                                     const Backward& g, const Matrix& dq_per_delta) {
  const Problem& problem = block.problem;
  const SumError dot = rounding.dot(problem.value_size);
  const double least_scaling = ds_scalings(problem).first;
  const double scaled_operand = square(rounding.prescale) / 3;

  const Matrix do_squared = d_o.cwiseAbs2();
  Matrix dp_terms = times_transposed(do_squared, block.of_keys(squares.v));
  f.drop_squared(dp_terms);
  Matrix for_dq = block.zeros();
  Matrix for_dk = block.zeros();
  Matrix for_dv = block.zeros();
  BackwardVariances variances{
      .dq = Matrix::Zero(g.dq.rows(), g.dq.cols()),
      .dbias = has_operand(problem, Operand::dbias) ? block.zeros() : Matrix(),
      .dsinks = Matrix::Zero(block.rows.size(), Index(has_operand(problem, Operand::dsinks)))};

  for (Index r = 0; r < block.rows.size(); ++r) {
    if (!f.sees_keys[r]) continue;
    const auto p = block.visible(f.p, r);
    const auto of_scores = block.visible(of_forward.s, r);
    const auto ds = block.visible(g.ds, r);
    const Row c_squared = block.visible(g.c, r).square();
    const Row dp_squared = (block.visible(g.c, r) + g.delta[r]).square();
    const SumError over_keys = rounding.gradient_sum(p.size());
    const double over_queries = of_forward.lse[r] + key_gradient_sum(block, rounding, r).variance;

    // vPb = Vr(P, η) + P² vS
    const Row of_weights = rounding_variance(p, rounding.u, rounding.eta) + p.square() * of_scores;
    block.visible(for_dv, r) = of_weights + over_queries * p.square();

    // vδ. Its second term is for the weights' errors, which all channels of O share.
    const Row from_dp = square(rounding.step) / 3 * p.square() * dp_squared;
    const double of_delta = do_squared.row(r).dot(of_forward.o.row(r)) + from_dp.sum() +
                            (block.visible(of_forward.p, r) * dp_squared.max(c_squared)).sum();
    Row from_delta = p.square() * of_delta;
    // vdS, which gains its own rounding below.
    Row of_ds = of_weights * c_squared + from_dp +
                p.square() * (dot.variance * (block.visible(dp_terms, r) + dp_squared) +
                              dot.underflow * rounding.eta / 3);
    if (variances.dbias.size() > 0) {
      block.visible(variances.dbias, r) =
          dbias_variance(block, rounding, f, g, r, {of_ds, of_delta, of_forward.lse[r]});
    }
    if (variances.dsinks.size() > 0) {
      variances.dsinks(r, 0) =
          dsinks_variance(block, rounding, f, g, r, {of_ds, of_delta, of_forward.lse[r]});
    }
    if (const double cap = problem.softcap; cap > 0) {
      const Row t_squared = block.visible(f.t, r).square();
      of_ds = of_ds * (1 - t_squared).square() +
              p.square() * c_squared * (4 * t_squared * of_scores / square(cap) + square(kW));
      from_delta *= (1 - t_squared).square();
    }
    of_ds += (1 + further_ds_roundings(problem, rounding)) *
                 rounding_variance(ds.abs() + from_delta.sqrt(), rounding.u,
                                   rounding.eta / least_scaling) +
             scaled_operand * ds.square();
    block.visible(for_dq, r) = of_ds + over_keys.variance * ds.square();
    block.visible(for_dk, r) = of_ds + from_delta + over_queries * ds.square();
    variances.dq.row(r) = of_delta * dq_per_delta.row(r).array().square() +
                          (of_forward.lse[r] + over_keys.variance) * g.dq.row(r).array().square() +
                          over_keys.underflow * rounding.eta / 3;
  }

  const double scale_squared = square(problem.scale);
  variances.dq += scale_squared * times(for_dq, block.of_keys(squares.k));
  variances.dk = {std::move(for_dk),
                  scale_squared * block.of_queries(block.inputs[Operand::q]).cwiseAbs2()};
  f.drop_squared(for_dv);
  variances.dv = {std::move(for_dv), do_squared};
  add_final_variance(rounding, g.dq, variances.dq);
  return variances;
}

}  // namespace attncheck
