#include "oracle/problem.hpp"

#include <fmt/core.h>

#include <cmath>

namespace attncheck {

std::string_view name_of(Causal causal) {
  constexpr std::array kNames{"none", "bottom-right", "top-left"};
  return kNames.at(static_cast<std::size_t>(causal));
}

std::string position_text(const Position& at) {
  return fmt::format("[b{} s{} h{} d{}]", at.batch, at.row, at.head, at.column);
}

std::string_view name_of(Output output) {
  constexpr PerOutput<std::string_view> kNames{"o", "lse", "dq", "dk", "dv"};
  return kNames[output];
}

std::string_view symbol_of(Output output) {
  constexpr PerOutput<std::string_view> kSymbols{"O", "LSE", "dQ", "dK", "dV"};
  return kSymbols[output];
}

Sequence Problem::sequence_of(Index b, Index query) const {
  if (!packed()) return {b, {0, queries}, {0, keys}};
  const Index s = std::ranges::upper_bound(cu_seqlens_q, query) - cu_seqlens_q.begin() - 1;
  if (s == sequences()) return {s - 1, {used_queries(), queries}, {used_keys(), used_keys()}};
  return {s, {cu_seqlens_q[s], cu_seqlens_q[s + 1]}, {cu_seqlens_k[s], cu_seqlens_k[s + 1]}};
}

Index Problem::diagonal(Index query) const {
  if (sampled()) return sample.diagonals[query];
  const Sequence s = sequence_of(0, query);
  return query +
         (causal == Causal::top_left ? s.keys.begin - s.queries.begin : s.keys.end - s.queries.end);
}

Range Problem::visible_keys(Index query) const {
  const Range all = sequence_of(0, query).keys;
  const Index own = diagonal(query);
  const Index right = causal == Causal::none ? window.right : 0;
  return {window.left < 0 ? all.begin : std::clamp(own - window.left, all.begin, all.end),
          right < 0 ? all.end : std::clamp(own + right + 1, all.begin, all.end)};
}

Range Problem::visible_keys(const Range& rows) const {
  if (rows.empty()) return {};
  return {visible_keys(rows.begin).begin, visible_keys(rows.end - 1).end};
}

double Problem::alibi_slope(const Position& query) const {
  if (alibi_slopes.empty()) return 0;
  const bool shared = std::ssize(alibi_slopes) == heads;
  return alibi_slopes[(shared ? 0 : sequence_of(query.batch, query.row).index * heads) +
                      query.head];
}

double Problem::work() const {
  double pairs = packed() ? 0 : double(batch) * double(queries) * double(keys);
  for (std::size_t s = 1; s < cu_seqlens_q.size(); ++s) {
    pairs += double(cu_seqlens_q[s] - cu_seqlens_q[s - 1]) *
             double(cu_seqlens_k[s] - cu_seqlens_k[s - 1]);
  }
  return pairs * double(heads) * double(std::max(head_size, value_size));
}

Index longest_sequence(const std::vector<Index>& offsets) {
  Index most = 1;
  for (std::size_t s = 1; s < offsets.size(); ++s) {
    most = std::max(most, offsets[s] - offsets[s - 1]);
  }
  return most;
}

double default_scale(Index head_size) {
  return 1 / std::sqrt(static_cast<double>(head_size));
}

Shape shape_of(const Problem& problem, Output output) {
  const PerOutput<Shape> shapes{problem.output_shape(), problem.row_shape(), problem.query_shape(),
                                problem.key_shape(), problem.value_shape()};
  return shapes[output];
}

}  // namespace attncheck
