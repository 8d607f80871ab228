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

Sequence Problem::sequence_of(Index b, Index query) const {
  if (!packed()) return {b, {0, queries}, {0, keys}, {0, sampled() ? sample.of : queries}};
  const Index s = std::ranges::upper_bound(cu_seqlens_q, query) - cu_seqlens_q.begin() - 1;
  if (s == sequences()) {
    const Range spare{used_queries(), queries};
    return {s - 1, spare, {used_keys(), used_keys()}, spare};
  }
  const auto part = [s](const std::vector<Index>& offsets) {
    return Range{offsets[s], offsets[s + 1]};
  };
  return {s, part(cu_seqlens_q), part(cu_seqlens_k),
          part(sampled() ? sample.cu_seqlens_q : cu_seqlens_q)};
}

Index Problem::diagonal(const Sequence& s, Index query) const {
  const Index shift = causal == Causal::top_left ? s.keys.begin - s.whole_queries.begin
                                                 : s.keys.end - s.whole_queries.end;
  return in_whole({.row = query}).row + shift;
}

Range Problem::visible_keys(const Sequence& sequence, Index query) const {
  const Range& all = sequence.keys;
  const Index own = diagonal(sequence, query);
  const Index right = causal == Causal::none ? window.right : 0;
  return {window.left < 0 ? all.begin : std::clamp(own - window.left, all.begin, all.end),
          right < 0 ? all.end : std::clamp(own + right + 1, all.begin, all.end)};
}

Range Problem::keys_spanned(Index b, const Range& rows) const {
  if (rows.empty()) return {};
  return {visible_keys({b, 0, rows.begin}).begin, visible_keys({b, 0, rows.end - 1}).end};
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

Shape shape_of(const Problem& problem, Operand operand) {
  switch (info_of(operand).axes) {
    case Axes::like_q: return problem.query_shape();
    case Axes::like_k: return problem.key_shape();
    case Axes::like_v: return problem.value_shape();
    case Axes::like_o: return problem.output_shape();
    case Axes::per_query: return problem.row_shape();
    case Axes::per_score: return problem.score_shape();
    case Axes::per_head: return {problem.sequences(), problem.heads, 1, 1};
    case Axes::offsets: break;
  }
  return {problem.sequences() + 1, 1, 1, 1};
}

}  // namespace attncheck
