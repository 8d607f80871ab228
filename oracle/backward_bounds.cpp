// The bounds of the gradients: a function for each term under "Backward" in docs/bounds.md.

#include <cmath>
#include <utility>
#include <vector>

#include "oracle/bounds.hpp"
#include "oracle/score_gradient.hpp"

namespace attncheck {
namespace {

// A float32 P below the smallest normal number may be flushed to zero.
constexpr double kFlushed = 0x1p-126;

/// The true values of one query's row, over the keys that it sees.
struct TrueRow {
  RowView p;
  RowView c;  // C = dP - delta
  RowView ds;
  RowView dp_magnitudes;  // |dO|@|V|'
  double delta;
  double sink;  // its weight
};

/// eP: the error of P once it has been recomputed from LSE and rounded. With e0 = P (e^(E + bL) -
/// 1) for the recomputation, eP = e0 + W(P + e0, η) + 2^-126.
Row weight_error(const Rounding& rounding, const RowView& p, const RowView& score_error,
                 double lse_error) {
  const Row recomputed = p * exp_minus_1(score_error + lse_error);
  return recomputed + rounding_error(p + recomputed, rounding.u, rounding.eta) + kFlushed;
}

/// bδ = rs(|dO| (bO + g(Dv) |O|)): the error of a delta that comes from the kernel's own, rounded
/// O.
double delta_error_from_o(const Matrix& abs_do, const Matrix& o, const Matrix& o_bound, Index r) {
  return abs_do.row(r).dot(o_bound.row(r) + sum_error(o.cols()) * o.row(r).cwiseAbs());
}

/// rs(eP (|C| + |delta|)) + (G(k) + G(Dv)) rs((P + eP) |dO|@|V|'): the error of a delta that comes
/// from the weights, or from O before it is rounded.
double delta_error_from_weights(const Rounding& rounding, const TrueRow& row, const Row& of_weights,
                                const RowView& score_error, double of_sink, const SumError& of_dp) {
  const Index keys = row.p.size();
  // A weight that is alone is exp(0), which no rounding moves.
  const double from_weights = keys == 1 && row.sink == 0
                                  ? 2 * (score_error[0] - rounding.exp_error) * std::abs(row.delta)
                                  : (of_weights * (row.c.abs() + std::abs(row.delta))).sum();
  return from_weights + row.sink * of_sink * std::abs(row.delta) +
         (rounding.output_sum(keys).relative + of_dp.relative) *
             ((row.p + of_weights) * row.dp_magnitudes).sum();
}

/// The error of dS before it is rounded. The share of delta is kept apart: it is common to a row,
/// so it reaches dQ through |P@K| and not through P@|K|.
struct DsError {
  Row own;         // T0 = eP (|C| + bδ) + (P + eP) G(Dv) |dO|@|V|'
  Row from_delta;  // P bδ
};

DsError ds_error(const TrueRow& row, const Row& of_weights, double of_delta,
                 const SumError& of_dp) {
  return {of_weights * (row.c.abs() + of_delta) +
              (row.p + of_weights) * (of_dp.relative * row.dp_magnitudes + of_dp.underflow),
          row.p * of_delta};
}

/// (P + eP) u |dP|: what rounding dP costs dS under `eager`. Its row sum is what that costs delta.
Row rounded_dp_error(const Rounding& rounding, const TrueRow& row, const Row& of_weights) {
  return (row.p + of_weights) * (rounding.step * (row.c + row.delta).abs() + rounding.eta);
}

/// Under a softcap, dS gains the factor 1 - t², whose own error is bt (2|t| + bt) + 2w.
void add_softcap(const TrueRow& row, const RowView& t, const RowView& of_tanh, DsError& error) {
  const Row slope = 1 - t.square();
  const Row of_slope = of_tanh * (2 * t.abs() + of_tanh) + 2 * kW;
  error.own = error.own * (slope + of_slope) + (row.p * row.c.abs() + error.from_delta) * of_slope;
  error.from_delta *= slope;
}

/// |s| |P@K|: how far an error of 1 in a row's delta moves each element of dQ.
Matrix dq_per_delta(const Block& block, const Forward& f) {
  const MatrixView k = block.of_keys(block.inputs[Operand::k]);
  const Matrix weighted =
      block.problem.softcap > 0 ? times(f.p - f.p.cwiseProduct(f.t.cwiseAbs2()), k) : times(f.p, k);
  return std::abs(block.problem.scale) * weighted.cwiseAbs();
}

/// Works out a block's bounds a row at a time. Each gradient is a matrix product, and so is the
/// main part of its bound: the error of each weight or dS, times |K|, |Q| or |dO|.
class BackwardBound {
 public:
  BackwardBound(const Block& block, const BoundContext& context, const Forward& f,
                const ForwardBounds& forward_bounds, const MatrixView& d_o, const Backward& g)
      : block_(block),
        context_(context),
        f_(f),
        forward_(forward_bounds),
        g_(g),
        dp_magnitudes_(times_transposed(d_o.cwiseAbs(), block.of_keys(context.abs_v))),
        per_key_(block.unset()),
        bounds_{.dq = Matrix::Zero(block.rows.size(), block.problem.head_size),
                .dk = {block.unset(),
                       std::abs(block.problem.scale) * abs_queries(block, context.rounding),
                       std::vector<bool>(block.keys.size())},
                .dv = {block.unset(), d_o.cwiseAbs(), std::vector<bool>(block.keys.size())},
                .dbias = has_operand(block.problem, Operand::dbias) ? block.zeros() : Matrix(),
                .dsinks = Matrix::Zero(block.rows.size(),
                                       Index(has_operand(block.problem, Operand::dsinks))),
                .dq_per_delta = dq_per_delta(block, f),
                .delta_from_any_o = Vector::Zero(block.rows.size()),
                .delta_from_wide_o = Vector::Zero(block.rows.size())} {
    f.drop(dp_magnitudes_);
  }

  BackwardBounds compute() && {
    for (Index r = 0; r < block_.rows.size(); ++r) {
      for (Matrix* matrix : {&per_key_, &bounds_.dk.weights, &bounds_.dv.weights}) {
        matrix->row(r).setZero();
      }
      if (!f_.sees_keys[r]) continue;  // so it has no gradient
      if (std::isinf(forward_.lse[r])) {
        abstain(r, bounds_.dk);
        abstain(r, bounds_.dv);
        bounds_.dsinks.row(r).setConstant(HUGE_VAL);
      } else {
        bound_row(r);
      }
    }
    f_.drop(bounds_.dv.weights);
    bounds_.dq += std::abs(block_.problem.scale) * times(per_key_, block_.of_keys(context_.abs_k));
    add_final_rounding(context_.rounding, g_.dq, bounds_.dq);
    return std::move(bounds_);
  }

 private:
  void bound_row(Index r) {
    const Rounding& rounding = context_.rounding;
    const TrueRow row{block_.view(f_.p, r),           block_.view(g_.c, r), block_.view(g_.ds, r),
                      block_.view(dp_magnitudes_, r), g_.delta[r],          f_.sink[r]};
    const RowView score_error = block_.view(forward_.scores, r);
    const SumError of_dp = rounding.dot(block_.problem.value_size);
    const Row of_weights = weight_error(rounding, row.p, score_error, forward_.lse[r]);
    bound_dv(r, row, of_weights);

    const Matrix& abs_do = bounds_.dv.operand;
    bounds_.delta_from_any_o[r] = delta_error_from_o(abs_do, f_.o, forward_.o, r);
    // The relative error of the sink's weight, once that has been recomputed from LSE.
    const double of_sink = std::expm1(sink_error(block_, rounding, f_, r) + forward_.lse[r]);
    bounds_.delta_from_wide_o[r] =
        delta_error_from_weights(rounding, row, of_weights, score_error, of_sink, of_dp);
    const Row from_dp = rounding.step > 0 ? rounded_dp_error(rounding, row, of_weights) : Row();
    bounds_.delta_from_any_o[r] += from_dp.sum();
    bounds_.delta_from_wide_o[r] += from_dp.sum();
    if (bounds_.dsinks.size() > 0) bound_dsinks(r, row, of_sink);
    DsError error = ds_error(row, of_weights, bounds_.delta_from_any_o[r], of_dp);
    if (rounding.step > 0) error.own += from_dp;
    if (bounds_.dbias.size() > 0) bound_dbias(r, row, error);
    if (block_.problem.softcap > 0) {
      add_softcap(row, block_.view(f_.t, r), block_.view(forward_.tanh, r), error);
    }
    bound_dq_and_dk(r, row, error);
  }

  /// bdV = (eP + G(n) (P + eP))' @ |dO|
  void bound_dv(Index r, const TrueRow& row, const Row& of_weights) {
    const double over_queries = key_gradient_sum(block_, context_.rounding, r).relative;
    block_.visible(bounds_.dv.weights, r) = of_weights + over_queries * (row.p + of_weights);
  }

  /// bdBias = the sum over the broadcast axes of T + P bδ + G(n) X, with no softcap in them.
  void bound_dbias(Index r, const TrueRow& row, const DsError& error) {
    const Rounding& rounding = context_.rounding;
    const Row largest = row.p * row.c.abs() + error.own + error.from_delta;
    const Row rounded =
        rounding_error(largest, rounding.u, rounding.eta / ds_scalings(block_.problem).first);
    block_.visible(bounds_.dbias, r) =
        error.own + error.from_delta + rounded +
        score_gradient_sum(block_.problem, rounding, Operand::dbias).relative * (largest + rounded);
  }

  /// bdSinks = the sum over queries of ez (|delta| + bδ) + Pz bδ + G(n) (Pz + ez) (|delta| + bδ),
  /// where Pz is the sink's weight and ez its error. A kernel may find delta in either way.
  void bound_dsinks(Index r, const TrueRow& row, double of_sink) {
    const double of_delta = std::max(bounds_.delta_from_any_o[r], bounds_.delta_from_wide_o[r]);
    const double of_weight = row.sink * of_sink + kFlushed;
    const double over_queries =
        score_gradient_sum(block_.problem, context_.rounding, Operand::dsinks).relative;
    bounds_.dsinks(r, 0) =
        row.sink * of_delta +
        (of_weight + over_queries * (row.sink + of_weight)) * (std::abs(row.delta) + of_delta);
  }

  /// bdQ = |s| ((T + (G(k) + π) X) @ |K| + bδ |P@K|)
  /// bdK = |s| (T + P bδ + (G(n) + π) X)' @ |Q|
  void bound_dq_and_dk(Index r, const TrueRow& row, const DsError& error) {
    const Problem& problem = block_.problem;
    const Rounding& rounding = context_.rounding;
    const auto [least_scaling, most_scaling] = ds_scalings(problem);
    // X = |dS| + T0 + P bδ is the most that dS can be, and T = T0 + W(X) its error once rounded.
    const Row largest = row.ds.abs() + error.own + error.from_delta;
    const Row rounded =
        error.own + (1 + further_ds_roundings(problem, rounding)) *
                        rounding_error(largest, rounding.u, rounding.eta / least_scaling);

    const SumError over_keys = rounding.gradient_sum(row.p.size());
    block_.visible(per_key_, r) =
        rounded + compound(over_keys.relative, rounding.prescale) * largest;
    bounds_.dq.row(r) =
        bounds_.delta_from_any_o[r] * bounds_.dq_per_delta.row(r).array() +
        over_keys.underflow * std::max(std::abs(problem.scale) / least_scaling, 1.0);

    const double over_queries = key_gradient_sum(block_, rounding, r).relative;
    block_.visible(bounds_.dk.weights, r) =
        rounded + error.from_delta + compound(over_queries, rounding.prescale) * largest;

    // dS itself may overflow the kernel's type.
    if (most_scaling * largest.maxCoeff() > format_of(problem.dtype).max) abstain(r, bounds_.dk);
  }

  /// Removes the bound of row r of dQ and dBias, and of one gradient of the keys that the row sees.
  void abstain(Index r, KeyProduct& of_keys) {
    const Range seen = block_.columns(r);
    bounds_.dq.row(r).setConstant(HUGE_VAL);
    if (bounds_.dbias.size() > 0) block_.visible(bounds_.dbias, r) = HUGE_VAL;
    std::fill(of_keys.infinite.begin() + seen.begin, of_keys.infinite.begin() + seen.end, true);
  }

  const Block& block_;
  const BoundContext& context_;
  const Forward& f_;
  const ForwardBounds& forward_;
  const Backward& g_;
  Matrix dp_magnitudes_;
  Matrix per_key_;  // what multiplies each key's |K| in bdQ
  BackwardBounds bounds_;
};

}  // namespace

BackwardBounds bound_backward(const Block& block, const BoundContext& context, const Forward& f,
                              const ForwardBounds& forward_bounds, const MatrixView& d_o,
                              const Backward& g) {
  return BackwardBound(block, context, f, forward_bounds, d_o, g).compute();
}

}  // namespace attncheck
