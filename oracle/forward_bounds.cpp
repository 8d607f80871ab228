// The bounds of O and LSE: a function for each term under "Forward" in docs/bounds.md.

#include <cmath>
#include <optional>
#include <utility>

#include "oracle/bounds.hpp"

namespace attncheck {
namespace {

// A score that is uncertain by more than this leaves its weight uncertain by a factor of 55. The
// bound abstains there: clamping instead would reject correct kernels.
constexpr double kMaxScoreError = 4;

// If rounding can take more than this of a row's sum, dividing by what is left has no useful bound.
constexpr double kLeastKept = 0.5;

/// (G(D) + π) |s| |Q|@|K|': the error of a scaled dot product whose terms have these magnitudes.
Row product_error(const Block& block, const Rounding& rounding, Index r,
                  const RowView& magnitudes) {
  const Problem& problem = block.problem;
  const SumError dot =
      rounding.dot(problem.head_size, block.of_queries(block.inputs[Operand::q]).row(r).count());
  const double scale = std::abs(problem.scale);
  return magnitudes * (compound(dot.relative, rounding.prescale) * scale) +
         dot.underflow * std::max(scale, 1.0);
}

/// bt: the error of t = tanh(product / cap).
Row tanh_error(const Rounding& rounding, double cap, const RowView& t, const Row& of_product) {
  // The slope of tanh is at most 1, and grows by at most e^2x over a distance x. The kW stands in
  // for a slope that has cancelled to 0.
  const Row slope = ((1 - t.square() + kW) * (2 * of_product / cap).min(100).exp()).min(1);
  // The 4w admits a tanh made from exp, whose error near 0 is absolute.
  return slope * of_product / cap + rounding.tanh_error * t.abs() + 4 * kW;
}

/// E = the product's error + 4w (|S| + |m| + |L|) + ε_exp + ν, for the scores of row r. That row of
/// `bounds.scores` holds |Q|@|K|' when this is called. `products` is Q@K', if steps are rounded.
void set_score_errors(const Block& block, const Rounding& rounding, const Forward& f, Index r,
                      const Matrix& products, ForwardBounds& bounds) {
  Row error = product_error(block, rounding, r, block.view(bounds.scores, r));
  std::optional<StepErrors> steps;
  if (rounding.step > 0) {
    steps = step_errors(block, rounding, f, r, block.problem.scale * block.view(products, r));
    // Under a softcap it is also divided.
    error += (block.problem.softcap > 0 ? 3 : 2) * steps->of_product;
  }
  if (const double cap = block.problem.softcap; cap > 0) {
    block.visible(bounds.tanh, r) = tanh_error(rounding, cap, block.view(f.t, r), error);
    error = cap * block.view(bounds.tanh, r);
  }
  const RowView s = block.view(f.s, r);
  error += 4 * kW * s.abs() + shift_error(block, f, r) + rounding.exp_error;
  // Each step is given a value that the ones before it have moved, and there are at most 8.
  if (steps) error = (error + steps->of_bias + steps->of_shift) * (1 + 8 * rounding.step);

  // Otherwise a bias of -1e9, used as a mask, would cost the row its bound. Hidden keys, whose sum
  // here is NaN, go the same way.
  const double least = f.max[r] - kNegligible;
  auto kept = block.visible(bounds.scores, r);
  for (Index j = 0; j < s.size(); ++j) kept[j] = s[j] + error[j] > least ? error[j] : 0;
}

/// How wrong the weights of one row can be.
struct WeightErrors {
  double largest_score_error;  // max E
  double least_sum;            // Z = rs(P e^-E)
  Row from_scores;             // PX = P (e^E - 1) / Z
  Row largest;                 // Ph = P e^E / Z
  Row from_rounding;           // Wf = W(Ph, η e^(2 max E) / l)
  double lost;                 // λ: what rounding can take from the row's sum
  double of_sink;              // PX of the sink, which is not rounded
  Index nonzero;               // the terms of P V that count

  [[nodiscard]] double kept() const { return 1 - lost; }
  [[nodiscard]] bool is_beyond_bounds() const {
    return largest_score_error > kMaxScoreError || kept() < kLeastKept;
  }
};

WeightErrors weight_errors(const Block& block, const Rounding& rounding, const Forward& f, Index r,
                           const RowView& score_error) {
  const RowView p = block.view(f.p, r);
  const double of_sink = sink_error(block, rounding, f, r);
  WeightErrors w{.largest_score_error = std::max(score_error.maxCoeff(), of_sink)};
  const Row growth = exp_minus_1(score_error.min(kMaxScoreError));
  w.least_sum = (p / (1 + growth)).sum() + f.sink[r] * std::exp(-of_sink);
  w.from_scores = p * growth * (1 / w.least_sum);
  w.of_sink = f.sink[r] * std::expm1(of_sink) / w.least_sum;
  w.largest = p * (1 / w.least_sum) + w.from_scores;

  const auto [u, nonzero] = weight_rounding(block, rounding, f, r, score_error);
  w.nonzero = nonzero;
  // P is rounded before it is divided by the row sum, which may itself be e^-2E too small.
  const double floor = rounding.weight_floor(f.sum[r] * std::exp(-2 * w.largest_score_error));
  w.from_rounding = rounding_error(w.largest, u, floor);
  // The weights cannot all be at their largest at once: they sum to 1.
  w.lost = std::min(w.from_rounding.sum(), u + w.largest.min(floor).sum());
  return w;
}

/// bL = log rs(P e^E) - log(1 - λ) + g(k) + 4w (|m| + |L|), where the sink is among the keys.
double lse_bound(const WeightErrors& w, double sink, double of_shift) {
  return std::log((w.largest.sum() + w.of_sink) * w.least_sum + sink) - std::log(w.kept()) +
         sum_error(w.largest.size()) + of_shift;
}

/// (PX_t |V_t - O| + (rs(PX) + λ + g(k)) |O|) / (1 - λ): the part of bO that is not a sum over |V|.
///
/// A wrong score moves O along V - O. Taking that difference exactly for the heaviest key t keeps
/// the bound sharp on nearly one-hot rows; the other keys get |V| + |O|. So PX_t is set to 0 here.
Row error_along_o(const Block& block, const Forward& f, Index r, WeightErrors& w) {
  const RowView p = block.view(f.p, r);
  const Index heaviest = std::find(p.data(), p.data() + p.size() - 1, p.maxCoeff()) - p.data();
  const double of_heaviest = std::exchange(w.from_scores[heaviest], 0);
  const MatrixView v = block.of_keys(block.inputs[Operand::v]);
  const auto o = f.o.row(r);
  const Index t = block.columns(r).begin + heaviest;
  const double kept = f.dropout.size() > 0 ? f.dropout(r, t) : 1;
  return (of_heaviest * (kept * v.row(t) - o).cwiseAbs() +
          (w.from_scores.sum() + w.of_sink + w.lost + sum_error(p.size())) * o.cwiseAbs()) /
         w.kept();
}

/// (PX + Wf + G(k) (Ph + Wf)) / (1 - λ): what multiplies each key's |V| in bO.
Row error_per_value(const WeightErrors& w, const SumError& over_keys) {
  return (w.from_scores + w.from_rounding + over_keys.relative * (w.largest + w.from_rounding)) *
         (1 / w.kept());
}

/// What underflow in a 16-bit accumulator costs each element of O.
double accumulator_underflow(const WeightErrors& w, const SumError& over_keys) {
  return over_keys.underflow * std::exp(2 * w.largest_score_error) / w.kept();
}

}  // namespace

ForwardBounds bound_forward(const Block& block, const BoundContext& context, const Forward& f) {
  const Rounding& rounding = context.rounding;
  const Index rows = block.rows.size();
  ForwardBounds bounds{
      .scores = times_transposed(abs_queries(block, rounding), block.of_keys(context.abs_k)),
      .tanh = f.t,
      .o = Matrix::Zero(rows, block.problem.value_size),
      .lse = Vector::Zero(rows)};
  Matrix per_value = block.unset();
  const Matrix products = rounding.step == 0
                              ? Matrix()
                              : times_transposed(block.of_queries(block.inputs[Operand::q]),
                                                 block.of_keys(block.inputs[Operand::k]));

  for (Index r = 0; r < rows; ++r) {
    per_value.row(r).setZero();
    if (!f.sees_keys[r]) {  // so its O is exactly 0, and its LSE is its sink
      bounds.lse[r] = sink_error(block, rounding, f, r);
      continue;
    }
    set_score_errors(block, rounding, f, r, products, bounds);
    WeightErrors w = weight_errors(block, rounding, f, r, block.view(bounds.scores, r));
    if (w.is_beyond_bounds()) {
      bounds.o.row(r).setConstant(HUGE_VAL);
      bounds.lse[r] = HUGE_VAL;
      continue;
    }
    const SumError over_keys = rounding.output_sum(block.columns(r).size(), w.nonzero);
    bounds.lse[r] = lse_bound(w, f.sink[r], shift_error(block, f, r));
    bounds.o.row(r) = error_along_o(block, f, r, w) + accumulator_underflow(w, over_keys);
    block.visible(per_value, r) = error_per_value(w, over_keys);
  }
  f.drop(per_value);
  bounds.o += times(per_value, block.of_keys(context.abs_v));
  add_final_rounding(rounding, f.o, bounds.o);
  return bounds;
}

}  // namespace attncheck
