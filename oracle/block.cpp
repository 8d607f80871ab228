#include "oracle/block.hpp"

#include <cmath>

#include "oracle/exponential.hpp"

namespace attncheck {
namespace {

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
  if (slope == 0 && !block.inputs.has_mask_or_bias()) return;

  const Index first = problem.visible_keys(at).begin;
  const Index own = problem.diagonal(at);
  for (Index n = 0; n < s.size(); ++n) {
    at.column = first + n;
    s[n] += block.inputs.bias_at(at) - slope * static_cast<double>(std::abs(own - at.column));
  }
}

/// Turns row r of f.s from products into scores, and puts their softmax into `weights`.
void take_softmax(const Block& block, Index r, Forward& f, Matrix& weights) {
  const double sink = f.max[r] = f.lse[r] = block.inputs.sink_of(block.problem, block.query(r));
  if (block.columns(r).empty()) return;
  finish_scores(block, f, r);
  const auto s = block.visible(f.s, r);
  auto p = block.visible(weights, r);
  const double top = s.maxCoeff();
  if (std::isinf(top)) {
    p = 0;
    return;
  }
  f.sees_keys[r] = true;
  f.max[r] = std::max(top, sink);
  exponentiate({s.data(), std::size_t(s.size())}, f.max[r], p.data());
  const double of_sink = std::exp(sink - f.max[r]);
  f.sum[r] = p.sum() + of_sink;
  p *= 1 / f.sum[r];
  f.sink[r] = of_sink / f.sum[r];
  f.lse[r] = f.max[r] + std::log(f.sum[r]);
}

Matrix dropout_factors(const Block& block) {
  if (!block.inputs[Operand::keep]) return {};
  return Matrix::NullaryExpr(block.rows.size(), block.keys.size(), [&](Index r, Index j) {
    return block.inputs.dropout_at(
        block.problem, {block.batch, block.head, block.rows.begin + r, block.keys.begin + j});
  });
}

}  // namespace

void KeyProduct::add(const Range& columns, Eigen::Ref<Matrix> to) const {
  add_transposed_times(weights.middleCols(columns.begin, columns.size()), operand, to);
  for (Index j = columns.begin; j < std::min(columns.end, std::ssize(infinite)); ++j) {
    if (infinite[j]) to.row(j - columns.begin).setConstant(HUGE_VAL);
  }
}

void Block::mask(Matrix& matrix) const {
  for (Index r = 0; r < rows.size(); ++r) {
    const Range seen = columns(r);
    matrix.row(r).head(seen.begin).setZero();
    matrix.row(r).tail(keys.size() - seen.end).setZero();
  }
}

Forward forward(const Block& block, Keep keep) {
  const Index n = block.rows.size();
  Forward f{.s = times_transposed(block.of_queries(block.inputs[Operand::q]),
                                  block.of_keys(block.inputs[Operand::k])),
            .t = block.problem.softcap > 0 ? block.zeros() : Matrix(),
            .p = keep == Keep::steps ? block.unset() : Matrix(),
            .max = Vector(n),
            .sum = Vector::Zero(n),
            .lse = Vector(n),
            .sink = Vector::Zero(n),
            .sees_keys = std::vector<bool>(n),
            .dropout = dropout_factors(block),
            .o = {}};
  Matrix& weights = keep == Keep::steps ? f.p : f.s;
  for (Index r = 0; r < n; ++r) take_softmax(block, r, f, weights);
  if (keep == Keep::values) f.p = std::move(f.s);
  block.mask(f.p);
  const MatrixView v = block.of_keys(block.inputs[Operand::v]);
  f.o = f.dropout.size() > 0 ? times(f.p.cwiseProduct(f.dropout), v) : times(f.p, v);
  return f;
}

Backward backward(const Block& block, const Forward& f, const MatrixView& d_o, Keep keep) {
  Backward g;
  g.c = times_transposed(d_o, block.of_keys(block.inputs[Operand::v]));
  f.drop(g.c);
  g.delta = Vector::Zero(block.rows.size());
  if (keep == Keep::steps) g.ds = block.unset();
  Matrix& ds = keep == Keep::steps ? g.ds : g.c;

  for (Index r = 0; r < block.rows.size(); ++r) {
    const auto p = block.visible(f.p, r);
    auto c = block.visible(g.c, r);
    // Equal to rowsum(dO * O), but cancels exactly where a row has one key.
    g.delta[r] = (p * c).sum();
    c -= g.delta[r];
    block.visible(ds, r) = p * c;
    if (block.problem.softcap > 0) block.visible(ds, r) *= 1 - block.visible(f.t, r).square();
  }
  if (keep == Keep::values) g.ds = std::move(g.c);
  block.mask(g.ds);
  g.dq = times(g.ds, block.of_keys(block.inputs[Operand::k]));
  g.dq *= block.problem.scale;
  return g;
}

}  // namespace attncheck
