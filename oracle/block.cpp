#include "oracle/block.hpp"

#include <cmath>

namespace attncheck {
namespace {

// Below this, exp() is under 1e-304 and Eigen's stops falling.
constexpr double kLowestExponent = -700;

/// Turns row r of f.s from products into scores.
void finish_scores(const Block& block, Forward& f, Index r) {
  const Problem& problem = block.problem;
  auto s = block.visible(f.s, r);
  s *= problem.scale;
  if (problem.softcap > 0) {
    auto t = block.visible(f.t, r);
    t = (s / problem.softcap).tanh();
    s = problem.softcap * t;
  }
  Position at = block.query(r);
  const double slope = problem.alibi_slope(at);
  if (slope == 0 && !block.inputs.bias) return;

  const Index first = problem.visible_keys(at.row).begin;
  const Index own = problem.diagonal(at.row);
  for (Index n = 0; n < s.size(); ++n) {
    at.column = first + n;
    s[n] += block.inputs.bias_at(at) - slope * static_cast<double>(std::abs(own - at.column));
  }
}

}  // namespace

Matrix times_transposed(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b) {
  return a * b.transpose();
}

Matrix times(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b) {
  return a * b;
}

void KeyProduct::add(const Range& columns, Eigen::Ref<Matrix> to) const {
  to.noalias() += weights.middleCols(columns.begin, columns.size()).transpose() * operand;
  for (Index j = columns.begin; j < std::min(columns.end, std::ssize(infinite)); ++j) {
    if (infinite[j]) to.row(j - columns.begin).setConstant(HUGE_VAL);
  }
}

Matrix Block::masked() const {
  Matrix matrix(rows.size(), keys.size());
  for (Index r = 0; r < rows.size(); ++r) {
    const Range seen = columns(r);
    matrix.row(r).head(seen.begin).setZero();
    matrix.row(r).tail(keys.size() - seen.end).setZero();
  }
  return matrix;
}

Forward forward(const Block& block) {
  const Index n = block.rows.size();
  Forward f{.s = times_transposed(block.of_queries(block.inputs.q), block.of_keys(block.inputs.k)),
            .t = block.problem.softcap > 0 ? block.zeros() : Matrix(),
            .p = block.masked(),
            .max = Vector::Constant(n, -HUGE_VAL),
            .sum = Vector::Zero(n),
            .lse = Vector::Constant(n, -HUGE_VAL),
            .o = {}};

  for (Index r = 0; r < n; ++r) {
    if (block.columns(r).empty()) continue;
    finish_scores(block, f, r);
    const auto s = block.visible(f.s, r);
    auto p = block.visible(f.p, r);
    f.max[r] = s.maxCoeff();
    if (std::isinf(f.max[r])) {
      p = 0;
      continue;
    }
    p = (s - f.max[r]).exp();
    if (s.minCoeff() - f.max[r] < kLowestExponent) {
      p = (s - f.max[r] < kLowestExponent).select(0, p);
    }
    f.sum[r] = p.sum();
    p /= f.sum[r];
    f.lse[r] = f.max[r] + std::log(f.sum[r]);
  }
  f.o = times(f.p, block.of_keys(block.inputs.v));
  return f;
}

Backward backward(const Block& block, const Forward& f, const MatrixView& d_o) {
  Backward g;
  g.c = times_transposed(d_o, block.of_keys(block.inputs.v));
  g.delta = Vector::Zero(block.rows.size());
  g.ds = block.masked();

  for (Index r = 0; r < block.rows.size(); ++r) {
    const auto p = block.visible(f.p, r);
    auto c = block.visible(g.c, r);
    // Equal to rowsum(dO * O), but cancels exactly where a row has one key.
    g.delta[r] = (p * c).sum();
    c -= g.delta[r];
    block.visible(g.ds, r) = p * c;
    if (block.problem.softcap > 0) block.visible(g.ds, r) *= 1 - block.visible(f.t, r).square();
  }
  g.dq = times(g.ds, block.of_keys(block.inputs.k));
  g.dq *= block.problem.scale;
  return g;
}

}  // namespace attncheck
