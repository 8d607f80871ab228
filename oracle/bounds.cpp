#include "oracle/bounds.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "oracle/vector_math.hpp"

namespace attncheck {
namespace {

// A score that is uncertain by more than this leaves its weight uncertain by a factor of 55. The
// bound abstains there: clamping instead would reject correct kernels.
constexpr double kMaxScoreError = 4;

// A key that stays this far below the maximum, error and all, has a weight of 0 in float32.
constexpr double kNegligible = 200;

// A float32 P below the smallest normal number may be flushed to zero.
constexpr double kFlushed = 0x1p-126;

/// The subtraction costs 1e-16, and every E exceeds 1e-6.
Row exp_minus_1(Row e) {
  exponentiate({e.data(), std::size_t(e.size())}, 0, e.data());
  e -= 1;
  return e;
}

Tensor magnitude(Tensor tensor, double floor) {
  for (double& value : tensor.values()) value = std::max(std::abs(value), floor);
  return tensor;
}

Matrix abs_queries(const Block& block, const Rounding& type) {
  return block.of_queries(block.inputs[Operand::q])
      .cwiseAbs()
      .cwiseMax(type.operand_floor(block.problem.scale));
}

/// Two relative errors, one after the other.
double compound(double a, double b) {
  return a + b + a * b;
}

/// Turns row r of fb.e from |Q| |K|' into E.
void bound_scores(const Block& block, const Rounding& type, const Forward& f, ForwardBounds& fb,
                  Index r) {
  const Problem& problem = block.problem;
  const SumError dot = type.dot(problem.head_size);
  const double scale = std::abs(problem.scale);
  const auto s = block.visible(f.s, r);
  auto e = block.visible(fb.e, r);
  e = e * (compound(dot.relative, type.prescale) * scale) + dot.underflow * std::max(scale, 1.0);

  if (const double cap = problem.softcap; cap > 0) {
    const auto t = block.visible(f.t, r);
    // The slope of tanh is at most 1, and grows by at most e^2x over a distance x. The kW stands in
    // for a slope that has cancelled to 0.
    const Row slope = ((1 - t.square() + kW) * (2 * e / cap).min(100).exp()).min(1);
    // The 4w admits a tanh made from exp, whose error near 0 is absolute.
    block.visible(fb.t, r) = slope * e / cap + type.tanh_error * t.abs() + 4 * kW;
    e = cap * block.visible(fb.t, r);
  }
  e += 4 * kW * s.abs() + shift_error(block, f, r) + type.exp_error;
  // Otherwise a bias of -1e9, used as a mask, would cost the row its bound. Hidden keys, whose sum
  // here is NaN, go the same way.
  const double least = f.max[r] - kNegligible;
  for (Index j = 0; j < e.size(); ++j) e[j] = s[j] + e[j] > least ? e[j] : 0;
}

/// Removes the bound of everything that row r of the block contributes to.
void abstain(const Block& block, Index r, Matrix& of_queries, std::vector<bool>& of_keys) {
  const Range seen = block.columns(r);
  of_queries.row(r).setConstant(HUGE_VAL);
  std::fill(of_keys.begin() + seen.begin, of_keys.begin() + seen.end, true);
}

}  // namespace

BoundContext::BoundContext(const Problem& problem, const Inputs& inputs, Profile profile)
    : type(problem.dtype, profile),
      abs_k(magnitude(inputs[Operand::k], type.operand_floor(problem.scale))),
      abs_v(magnitude(inputs[Operand::v], 0)) {}

Row rounding_error(const Row& x, double u, double floor) {
  return (u * x).max(x.min(floor));
}

double shift_error(const Block& block, const Forward& f, Index r) {
  const Position query = block.query(r);
  const Sequence sequence = block.problem.sequence_of(query.batch, query.row);
  // FlashAttention-2 adds ALiBi as slope * j, which moves the score, the maximum and LSE alike.
  const double alibi =
      3 * std::abs(block.problem.alibi_slope(query)) *
      static_cast<double>(std::max(sequence.queries.size(), block.problem.sample.of) +
                          sequence.keys.size());
  return 4 * kW * (std::abs(f.max[r]) + std::abs(f.lse[r]) + alibi);
}

// dS is rounded before or after it is scaled. With a softcap, FlashAttention-2 scales it by
// scale / softcap first.
std::pair<double, double> ds_scalings(const Problem& problem) {
  const double scale = std::abs(problem.scale);
  if (scale == 0) return {1, 1};  // dQ and dK are 0 whatever happens to dS
  return std::minmax({1.0, scale, problem.softcap > 0 ? scale / problem.softcap : 1.0});
}

SumError key_gradient_sum(const Block& block, const Rounding& type, Index r) {
  const Problem& problem = block.problem;
  return type.gradient_sum(problem.sequence_of(block.batch, block.rows.begin + r).queries.size(),
                           problem.group());
}

void add_final_rounding(const Rounding& type, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> bound) {
  bound = truth.binaryExpr(bound, [&](double t, double b) { return type.after_rounding(t, b); });
}

ForwardBounds bound_forward(const Block& block, const BoundContext& context, const Forward& f) {
  const Problem& problem = block.problem;
  const Rounding& type = context.type;
  const Index n = block.rows.size();
  const MatrixView v = block.of_keys(block.inputs[Operand::v]);

  ForwardBounds fb{.e = times_transposed(abs_queries(block, type), block.of_keys(context.abs_k)),
                   .t = f.t,
                   .o = Matrix::Zero(n, problem.value_size),
                   .lse = Vector::Zero(n)};
  Matrix weights = block.unset();  // F: the error of each weight, to be multiplied by |V|

  for (Index r = 0; r < n; ++r) {
    const Range seen = block.columns(r);
    weights.row(r).setZero();
    if (std::isinf(f.max[r])) continue;
    const auto p = block.visible(f.p, r);
    const double g = sum_error(seen.size());
    const SumError sum = type.output_sum(seen.size());

    bound_scores(block, type, f, fb, r);
    const auto e = block.visible(fb.e, r);
    const double max_e = e.maxCoeff();

    const Row growth = exp_minus_1(e.min(kMaxScoreError));
    const double z = (p / (1 + growth)).sum();
    Row px = p * growth * (1 / z);
    const Row ph = p * (1 / z) + px;
    // P is rounded before it is divided by the row sum, which may itself be e^-2E too small.
    const double floor = type.weight_floor(f.sum[r] * std::exp(-2 * max_e));
    const Row wf = rounding_error(ph, type.u, floor);
    // The weights cannot all be at their largest at once: they sum to 1.
    const double lost = std::min(wf.sum(), type.u + ph.min(floor).sum());
    const double kept = 1 - lost;
    if (max_e > kMaxScoreError || kept < 0.5) {
      fb.o.row(r).setConstant(HUGE_VAL);
      fb.lse[r] = HUGE_VAL;
      continue;
    }
    fb.lse[r] = std::log(ph.sum() * z) - std::log(kept) + g + shift_error(block, f, r);

    // A wrong score moves O along V - O. Taking that difference exactly for the heaviest key keeps
    // the bound sharp on nearly one-hot rows; the other keys get |V| + |O|.
    const Index top = std::find(p.data(), p.data() + p.size() - 1, p.maxCoeff()) - p.data();
    const double top_px = std::exchange(px[top], 0);
    fb.o.row(r) = (top_px * (v.row(seen.begin + top) - f.o.row(r)).cwiseAbs() +
                   (px.sum() + lost + g) * f.o.row(r).cwiseAbs()) /
                  kept;
    block.visible(weights, r) = (px + wf + sum.relative * (ph + wf)) * (1 / kept);
    fb.o.row(r).array() += sum.underflow * std::exp(2 * max_e) / kept;
  }
  fb.o += times(weights, block.of_keys(context.abs_v));
  add_final_rounding(type, f.o, fb.o);
  return fb;
}

BackwardBounds bound_backward(const Block& block, const BoundContext& context, const Forward& f,
                              const ForwardBounds& fb, const MatrixView& d_o, const Backward& g) {
  const Problem& problem = block.problem;
  const Rounding& type = context.type;
  const Index n = block.rows.size();
  const double scale = std::abs(problem.scale);
  const double g_d = sum_error(problem.value_size);
  const SumError dot = type.dot(problem.value_size);
  const auto [least_scaling, most_scaling] = ds_scalings(problem);

  const Matrix abs_do = d_o.cwiseAbs();
  const Matrix dp_terms = times_transposed(abs_do, block.of_keys(context.abs_v));
  Matrix for_dq = block.unset();
  Matrix for_dk = block.unset();
  Matrix for_dv = block.unset();
  // The error of delta is common to a row, so it reaches dQ through |P K| and not through P |K|.
  const MatrixView k = block.of_keys(block.inputs[Operand::k]);
  const Matrix pk =
      problem.softcap > 0 ? times(f.p - f.p.cwiseProduct(f.t.cwiseAbs2()), k) : times(f.p, k);
  BackwardBounds gb{.dq = Matrix::Zero(n, problem.head_size),
                    .reach = scale * pk.cwiseAbs(),
                    .delta_from_any_o = Vector::Zero(n),
                    .delta_from_wide_o = Vector::Zero(n)};
  std::vector<bool> unbounded_dk(block.keys.size());
  std::vector<bool> unbounded_dv(block.keys.size());

  for (Index r = 0; r < n; ++r) {
    const Range seen = block.columns(r);
    for (Matrix* matrix : {&for_dq, &for_dk, &for_dv}) matrix->row(r).setZero();
    if (std::isinf(f.max[r])) continue;
    if (std::isinf(fb.lse[r])) {
      abstain(block, r, gb.dq, unbounded_dk);
      abstain(block, r, gb.dq, unbounded_dv);
      continue;
    }
    const auto p = block.visible(f.p, r);
    const double g_n = key_gradient_sum(block, type, r).relative;
    const SumError over_keys = type.gradient_sum(seen.size());
    const Row e0 = p * exp_minus_1(block.visible(fb.e, r) + fb.lse[r]);
    const Row ep = e0 + rounding_error(p + e0, type.u, type.eta) + kFlushed;
    block.visible(for_dv, r) = ep + g_n * (p + ep);

    // delta comes from the kernel's own, rounded O.
    const double b_delta = abs_do.row(r).dot(fb.o.row(r) + g_d * f.o.row(r).cwiseAbs());
    const auto c = block.visible(g.c, r).abs();
    const auto terms = block.visible(dp_terms, r);
    gb.delta_from_any_o[r] = b_delta;
    // Or it comes from the weights. One that is alone is exp(0), which no rounding moves.
    gb.delta_from_wide_o[r] =
        (seen.size() == 1 ? 2 * (fb.e(r, seen.begin) - type.exp_error) * std::abs(g.delta[r])
                          : (ep * (c + std::abs(g.delta[r]))).sum()) +
        (type.output_sum(seen.size()).relative + dot.relative) * ((p + ep) * terms).sum();

    Row t0 = ep * (c + b_delta) + (p + ep) * (dot.relative * terms + dot.underflow);
    Row from_delta = p * b_delta;
    if (problem.softcap > 0) {
      const auto t = block.visible(f.t, r);
      const auto b_t = block.visible(fb.t, r);
      const Row slope = 1 - t.square();
      const Row b_slope = b_t * (2 * t.abs() + b_t) + 2 * kW;
      t0 = t0 * (slope + b_slope) + (p * c + from_delta) * b_slope;
      from_delta *= slope;
    }
    const Row x = block.visible(g.ds, r).abs() + t0 + from_delta;
    const Row t = t0 + rounding_error(x, type.u, type.eta / least_scaling);
    block.visible(for_dq, r) = t + compound(over_keys.relative, type.prescale) * x;
    block.visible(for_dk, r) = t + from_delta + compound(g_n, type.prescale) * x;
    gb.dq.row(r) = b_delta * gb.reach.row(r).array() +
                   over_keys.underflow * std::max(scale / least_scaling, 1.0);
    // dS itself may overflow the kernel's type.
    if (most_scaling * x.maxCoeff() > format_of(problem.dtype).max) {
      abstain(block, r, gb.dq, unbounded_dk);
    }
  }

  gb.dq += scale * times(for_dq, block.of_keys(context.abs_k));
  gb.dk = {std::move(for_dk), scale * abs_queries(block, type), std::move(unbounded_dk)};
  gb.dv = {std::move(for_dv), abs_do, std::move(unbounded_dv)};
  add_final_rounding(type, g.dq, gb.dq);
  return gb;
}

}  // namespace attncheck
