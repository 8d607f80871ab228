#include "oracle/bounds.hpp"

#include <cmath>
#include <numbers>

#include "oracle/exponential.hpp"

namespace attncheck {
namespace {

// A key that scores this far below the largest has under 2^-24 of its weight, and so errs by less
// than float32's sums are allowed to.
constexpr double kHeavy = 24 * std::numbers::ln2;

// How far the running maximum may lag behind the scores.
constexpr double kLag = 8 * std::numbers::ln2;

Tensor magnitude(Tensor tensor, double floor) {
  for (double& value : tensor.values()) value = std::max(std::abs(value), floor);
  return tensor;
}

/// The largest relative error of rounding an element to the type. One that underflows counts as u,
/// and is then given a floor.
double dequantising_error(const Tensor& tensor, const Rounding& rounding) {
  double largest = 0;
  for (const double x : tensor.values()) {
    if (x == 0) continue;
    // The product with the descale is a float32 first.
    largest =
        std::max(largest, std::abs(round_to(rounding.type, round_to(DType::fp32, x)) / x - 1));
    if (largest >= rounding.u) return rounding.u + kW;
  }
  return largest;
}

Rounding rounding_for(const Problem& problem, const Inputs& inputs, Profile profile) {
  Rounding rounding(problem, profile);
  const auto error = [&](Operand operand, Operand descale) {
    return has_operand(problem, descale) ? dequantising_error(inputs[operand], rounding) : 0;
  };
  if (problem.descales) {
    rounding.admit_dequantising(error(Operand::q, Operand::q_descale),
                                error(Operand::k, Operand::k_descale),
                                error(Operand::v, Operand::v_descale));
  }
  return rounding;
}

}  // namespace

BoundContext::BoundContext(const Problem& problem, const Inputs& inputs, Profile profile)
    : rounding(rounding_for(problem, inputs, profile)),
      abs_k(magnitude(inputs[Operand::k], rounding.operand_floor(problem.scale))),
      abs_v(magnitude(inputs[Operand::v], problem.descales ? rounding.eta / rounding.u : 0)) {}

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
// scale / softcap first, and with dropout it leaves the division by 1 - p until later.
std::pair<double, double> ds_scalings(const Problem& problem) {
  const double scale = std::abs(problem.scale);
  if (scale == 0) return {1, 1};  // dQ and dK are 0 whatever happens to dS
  const auto [least, most] =
      std::minmax({1.0, scale, problem.softcap > 0 ? scale / problem.softcap : 1.0});
  return {least * (1 - problem.dropout), most};
}

double sink_error(const Block& block, const Rounding& rounding, const Forward& f, Index r) {
  const double sink = block.inputs.sink_of(block.problem, block.query(r));
  if (!(sink > f.max[r] - kNegligible)) return 0;
  return 4 * kW * std::abs(sink) + shift_error(block, f, r) + rounding.exp_error +
         rounding.step * (std::abs(sink) + std::abs(sink - f.max[r]));
}

StepErrors step_errors(const Block& block, const Rounding& rounding, const Forward& f, Index r,
                       const Row& x) {
  const RowView s = block.view(f.s, r);
  const bool adds = block.inputs[Operand::bias] || !block.problem.alibi_slopes.empty();
  // The product may underflow before it is scaled up.
  const double floor = rounding.eta * std::max(std::abs(block.problem.scale), 1.0);
  return {rounding.step * x.abs() + floor,
          adds ? Row(rounding.step * s.abs()) : Row::Zero(s.size()),
          rounding.step * (s - f.max[r]).abs()};
}

int further_ds_roundings(const Problem& problem, const Rounding& rounding) {
  if (rounding.step == 0) return 0;
  return problem.softcap > 0 ? 4 : 1;
}

WeightRounding weight_rounding(const Block& block, const Rounding& rounding, const Forward& f,
                               Index r, const RowView& score_error) {
  const RowView s = block.view(f.s, r);
  if (!rounding.has_fp8_products()) return {rounding.weight_u, s.size()};
  const double top = s.maxCoeff();
  // How far a score that may be a heavy key's running maximum is from a whole power of two.
  const auto off = [&](double score, double error) {
    if (!(score + error > top - kHeavy - kLag)) return 0.0;
    return std::abs(std::remainder(score - top, std::numbers::ln2)) + error;
  };
  const double furthest = std::max(
      s.binaryExpr(score_error, off).maxCoeff(),
      off(block.inputs.sink_of(block.problem, block.query(r)), sink_error(block, rounding, f, r)));
  // Beyond strict, P may be divided by its sum first.
  const double inexact = rounding.profile == Profile::strict ? std::expm1(2 * furthest) : 1;
  return {std::min(rounding.weight_u, inexact), (s + score_error > top - kHeavy).count()};
}

SumError key_gradient_sum(const Block& block, const Rounding& rounding, Index r) {
  const Problem& problem = block.problem;
  return rounding.gradient_sum(
      problem.sequence_of(block.batch, block.rows.begin + r).queries.size(), problem.group());
}

void add_final_rounding(const Rounding& rounding, const Eigen::Ref<const Matrix>& truth,
                        Eigen::Ref<Matrix> bound) {
  bound =
      truth.binaryExpr(bound, [&](double t, double b) { return rounding.after_rounding(t, b); });
}

Matrix abs_queries(const Block& block, const Rounding& rounding) {
  return block.of_queries(block.inputs[Operand::q])
      .cwiseAbs()
      .cwiseMax(rounding.operand_floor(block.problem.scale));
}

Row exp_minus_1(Row x) {
  exponentiate({x.data(), std::size_t(x.size())}, 0, x.data());
  x -= 1;
  return x;
}

}  // namespace attncheck
