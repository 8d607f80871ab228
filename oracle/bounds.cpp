#include "oracle/bounds.hpp"

#include <cmath>

#include "oracle/exponential.hpp"

namespace attncheck {
namespace {

Tensor magnitude(Tensor tensor, double floor) {
  for (double& value : tensor.values()) value = std::max(std::abs(value), floor);
  return tensor;
}

}  // namespace

BoundContext::BoundContext(const Problem& problem, const Inputs& inputs, Profile profile)
    : rounding(problem.dtype, profile),
      abs_k(magnitude(inputs[Operand::k], rounding.operand_floor(problem.scale))),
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
