// Attention split along the keys: the state that each part keeps, and how states merge.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "oracle/textbook.hpp"

namespace attncheck {

/// What one query has learnt from some of its keys.
template <class Real>
struct SplitState {
  Real m = -std::numeric_limits<Real>::infinity();  // the largest score
  Real l = 0;                                       // sum of exp(s - m)
  std::vector<Real> u;                              // sum of exp(s - m) v

  /// The state of no keys, which is the identity of merge().
  explicit SplitState(Index value_size) : u(value_size, Real(0)) {}

  [[nodiscard]] bool empty() const { return l == 0; }
  [[nodiscard]] Real output(Index d) const { return empty() ? Real(0) : Real(u[d] / l); }
  [[nodiscard]] Real lse() const {
    using std::log;
    return empty() ? m : Real(m + log(l));
  }
};

/// The state of a query over the keys of `part` that it can see.
template <class Real>
SplitState<Real> split_state(const Problem& problem, const BasicInputs<Real>& in,
                             const Position& query, const Range& part) {
  using std::exp;
  const std::vector<Score<Real>> row = scores(problem, in, query, part);
  SplitState<Real> state(problem.value_size);
  state.m = largest(row);
  for (const Score<Real>& s : row) {
    const Real weight = exp(s.value - state.m);
    state.l += weight;
    const Position pair{query.batch, query.head, query.row, s.key};
    add_scaled<Real>(state.u, weight * in.dropout_at(problem, pair),
                     in[Operand::v].row(query.batch, problem.kv_head(query.head), s.key));
  }
  return state;
}

template <class Real>
SplitState<Real> merge(const SplitState<Real>& a, const SplitState<Real>& b) {
  using std::exp;
  SplitState<Real> merged(std::ssize(a.u));
  merged.m = std::max(a.m, b.m);
  for (const SplitState<Real>* part : {&a, &b}) {
    if (part->empty()) continue;  // two empty parts would give exp(-inf - -inf)
    const Real rescale = exp(part->m - merged.m);
    merged.l += rescale * part->l;
    add_scaled<Real>(merged.u, rescale, part->u);
  }
  return merged;
}

/// `splits` parts of ceil(keys / splits) keys. The last ones may be short or empty.
inline std::vector<Range> even_partition(Index keys, Index splits) {
  const Index length = ceil_div(keys, splits);
  std::vector<Range> parts;
  parts.reserve(splits);
  for (Index s = 0; s < splits; ++s) {
    parts.push_back({std::min(s * length, keys), std::min((s + 1) * length, keys)});
  }
  return parts;
}

/// O and LSE through the merge of `parts`, which must cover each key once, in any order.
template <class Real>
BasicOutputs<Real> split_attention(const Problem& problem, const BasicInputs<Real>& in,
                                   std::span<const Range> parts) {
  BasicOutputs<Real> out = zero_outputs<Real>(problem, false);
  for_each_row(problem.query_shape(), [&](Index b, Index h, Index i) {
    // A sink is a part of its own, so that it is counted once.
    SplitState<Real> state(problem.value_size);
    state.m = in.sink_of(problem, {b, h, i});
    state.l = state.m == -HUGE_VAL ? 0 : 1;
    for (const Range& part : parts) state = merge(state, split_state(problem, in, {b, h, i}, part));
    out[Operand::lse][{b, h, i}] = state.lse();
    for (Index d = 0; d < problem.value_size; ++d) out[Operand::o][{b, h, i, d}] = state.output(d);
  });
  return out;
}

}  // namespace attncheck
