// Attention and its gradients as the textbook gives them, one row at a time, in any number type.
// On 50-digit numbers this is the exact tier.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "oracle/call_tensors.hpp"

namespace attncheck {

template <class Real>
Real dot(std::span<const Real> a, std::span<const Real> b) {
  Real sum = 0;
  for (std::size_t d = 0; d < a.size(); ++d) sum += a[d] * b[d];
  return sum;
}

/// to += factor * row
template <class Real>
void add_scaled(std::span<Real> to, const Real& factor, std::span<const Real> row) {
  for (std::size_t d = 0; d < to.size(); ++d) to[d] += factor * row[d];
}

template <class Real>
struct Score {
  Index key;
  Real value;
  Real derivative;  // of the value with respect to q . k
};

/// The scores of one query, for the keys of `part` that it sees.
template <class Real>
std::vector<Score<Real>> scores(const Problem& problem, const BasicInputs<Real>& in,
                                const Position& query, const Range& part) {
  using std::tanh;
  const auto [b, h, i, unused] = query;
  const Sequence sequence = problem.sequence_of(b, i);
  const Range keys = intersect(part, problem.visible_keys(sequence, i));
  const auto q = in[Operand::q].row(b, h, i);
  std::vector<Score<Real>> result;
  for (Index j = keys.begin; j < keys.end; ++j) {
    if (in.hides({b, h, i, j})) continue;
    Real derivative = problem.scale;
    Real s = derivative * dot(q, in[Operand::k].row(b, problem.kv_head(h), j));
    if (problem.softcap > 0) {
      const Real t = tanh(s / problem.softcap);
      s = problem.softcap * t;
      derivative *= 1 - t * t;
    }
    s -= Real(problem.alibi_slope(query)) * Real(std::abs(problem.diagonal(sequence, i) - j));
    s += in.bias_at({b, h, i, j});
    result.push_back({j, s, derivative});
  }
  return result;
}

/// The largest score of a row, or -inf if it has none.
template <class Real>
Real largest(const std::vector<Score<Real>>& row) {
  Real max = -std::numeric_limits<Real>::infinity();
  for (const Score<Real>& s : row) max = std::max(max, s.value);
  return max;
}

/// Replaces scores by their softmax, and returns their log-sum-exp. The sink is one more score in
/// the sum, and -inf for none.
template <class Real>
Real softmax(std::vector<Score<Real>>& row,
             const Real& sink = -std::numeric_limits<Real>::infinity()) {
  using std::exp;
  using std::log;
  if (row.empty()) return sink;
  const Real max = std::max(largest(row), sink);
  Real sum = exp(sink - max);
  for (Score<Real>& s : row) {
    s.value = exp(s.value - max);
    sum += s.value;
  }
  for (Score<Real>& s : row) s.value /= sum;
  return max + log(sum);
}

template <class Real>
BasicOutputs<Real> textbook_attention(const Problem& problem, const BasicInputs<Real>& in,
                                      Intermediates<Real>* steps = nullptr) {
  using std::exp;
  BasicOutputs<Real> out = zero_outputs<Real>(problem, in.backward());
  const BasicTensor<Real>& q = in[Operand::q];
  const BasicTensor<Real>& k = in[Operand::k];
  const BasicTensor<Real>& v = in[Operand::v];

  for_each_row(problem.query_shape(), [&](Index b, Index h, Index i) {
    const Index g = problem.kv_head(h);
    const auto o = out[Operand::o].row(b, h, i);
    std::vector<Score<Real>> row = scores(problem, in, {b, h, i}, {0, problem.keys});
    const Real sink = in.sink_of(problem, {b, h, i});
    const Real lse = out[Operand::lse][{b, h, i}] = softmax(row, sink);
    for (const auto& [j, p, derivative] : row) {
      add_scaled<Real>(o, p * in.dropout_at(problem, {b, h, i, j}), v.row(b, g, j));
      if (steps) steps->p[{b, h, i, j}] = p;
    }
    if (!in.backward()) return;

    const auto d_o = in[Operand::d_o].row(b, h, i);
    const Real delta = dot<Real>(d_o, o);
    if (steps) steps->delta[{b, h, i}] = delta;
    for (const auto& [j, p, derivative] : row) {
      const Real kept = in.dropout_at(problem, {b, h, i, j});
      const Real ds = p * (kept * dot(d_o, v.row(b, g, j)) - delta);
      add_scaled<Real>(out[Operand::dv].row(b, g, j), p * kept, d_o);
      add_scaled<Real>(out[Operand::dq].row(b, h, i), ds * derivative, k.row(b, g, j));
      add_scaled<Real>(out[Operand::dk].row(b, g, j), ds * derivative, q.row(b, h, i));
      if (out[Operand::dbias]) out[Operand::dbias].broadcast({b, h, i, j}) += ds;
      if (steps) steps->ds[{b, h, i, j}] = ds;
    }
    // A sink is a key whose value is 0.
    if (out[Operand::dsinks] && !row.empty()) {
      out[Operand::dsinks][{0, h}] -= exp(sink - lse) * delta;
    }
  });
  return out;
}

}  // namespace attncheck
