#include "oracle/problem.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/errors.hpp"

namespace attncheck {
namespace {

Index sequence_at(const std::vector<Index>& offsets, Index row) {
  return std::ranges::upper_bound(offsets, row) - offsets.begin() - 1;
}

Range part_of(const std::vector<Index>& offsets, Index sequence) {
  return {offsets[sequence], offsets[sequence + 1]};
}

}  // namespace

std::string_view name_of(Causal causal) {
  constexpr std::array kNames{"none", "bottom-right", "top-left"};
  return kNames.at(static_cast<std::size_t>(causal));
}

std::string position_text(const Position& at) {
  return fmt::format("[b{} s{} h{} d{}]", at.batch, at.row, at.head, at.column);
}

ScoreAxes axes_of(const Shape& shape) {
  return {shape.batch != 1, shape.heads != 1, shape.rows != 1, shape.columns != 1};
}

Shape shape_along(const ScoreAxes& axes, const Shape& scores) {
  return {axes.batch ? scores.batch : 1, axes.head ? scores.heads : 1, axes.query ? scores.rows : 1,
          axes.key ? scores.columns : 1};
}

std::string name_of(const ScoreAxes& axes) {
  return fmt::format("{}{}{}{}", axes.batch ? "b" : "", axes.head ? "h" : "", axes.query ? "q" : "",
                     axes.key ? "k" : "");
}

ScoreAxes score_axes_named(std::string_view letters) {
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  const ScoreAxes axes{has('b'), has('h'), has('q'), has('k')};
  if (name_of(axes) != letters) {
    throw InputError("'{}' is not some of the axes bhqk, in that order", letters);
  }
  return axes;
}

bool Problem::is_spare_query(Index b, Index query) const {
  if (query >= used_queries()) return true;
  return !seqused_q.empty() &&
         !sequence_of(b, query).whole_queries.contains(in_whole({.row = query}).row);
}

bool Problem::is_spare_key(Index b, Index key) const {
  if (key >= used_keys()) return true;
  return !seqused_k.empty() &&
         !keys_of(packed() ? sequence_at(cu_seqlens_k, key) : b).contains(key);
}

Range Problem::keys_of(Index sequence) const {
  Range rows = packed() ? part_of(cu_seqlens_k, sequence) : Range{0, keys};
  if (!seqused_k.empty()) rows.end = rows.begin + seqused_k[sequence];
  return rows;
}

Sequence Problem::sequence_of(Index b, Index query) const {
  const Index s = packed() ? sequence_at(cu_seqlens_q, query) : b;
  if (s == sequences()) {
    const Range spare{used_queries(), queries};
    return {s - 1, spare, {used_keys(), used_keys()}, spare};
  }
  Sequence sequence{s, {0, queries}, keys_of(s), {0, sampled() ? sample.of : queries}};
  if (packed()) {
    sequence.queries = part_of(cu_seqlens_q, s);
    sequence.whole_queries = part_of(sampled() ? sample.cu_seqlens_q : cu_seqlens_q, s);
  }
  if (seqused_q.empty()) return sequence;
  Range& used = sequence.whole_queries;
  used.end = used.begin + seqused_q[s];
  if (!used.contains(in_whole({.row = query}).row)) sequence.keys.begin = sequence.keys.end;
  return sequence;
}

Index Problem::diagonal(const Sequence& s, Index query) const {
  const Index shift = causal == Causal::top_left ? s.keys.begin - s.whole_queries.begin
                                                 : s.keys.end - s.whole_queries.end;
  return in_whole({.row = query}).row + shift;
}

Range Problem::visible_keys(const Sequence& sequence, Index query) const {
  Range all = sequence.keys;
  const Index own = diagonal(sequence, query);
  if (chunk > 0) {
    const Index first = own < all.begin ? all.begin - chunk : own - (own - all.begin) % chunk;
    all = {std::clamp(first, all.begin, all.end), std::clamp(first + chunk, all.begin, all.end)};
  }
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

bool has_operand(const Problem& p, Operand operand) {
  switch (operand) {
    case Operand::mask: return p.mask.has_value();
    case Operand::bias: return p.bias.has_value();
    case Operand::dbias: return p.bias && p.bias_gradient;
    case Operand::alibi_slopes: return !p.alibi_slopes.empty();
    case Operand::cu_seqlens_q:
    case Operand::cu_seqlens_k: return p.packed();
    case Operand::sinks: return p.sinks;
    case Operand::dsinks: return p.sinks && p.sink_gradient;
    case Operand::keep: return p.dropout > 0;
    case Operand::q_descale: return p.descales && is_fp8(p.dtype);
    case Operand::k_descale:
    case Operand::v_descale: return p.descales && p.quantised();
    case Operand::seqused_q: return !p.seqused_q.empty();
    case Operand::seqused_k: return !p.seqused_k.empty();
    default: return info_of(operand).role != Role::stored_input;
  }
}

Shape shape_of(const Problem& problem, Operand operand) {
  if (!has_operand(problem, operand)) return {};
  switch (info_of(operand).axes) {
    case Axes::like_q: return problem.query_shape();
    case Axes::like_k: return problem.key_shape();
    case Axes::like_v: return problem.value_shape();
    case Axes::like_o: return problem.output_shape();
    case Axes::per_query: return problem.row_shape();
    case Axes::per_head: return {problem.sequences(), problem.heads, 1, 1};
    case Axes::offsets: return {problem.sequences() + 1, 1, 1, 1};
    case Axes::per_sink: return {1, problem.heads, 1, 1};
    case Axes::per_kv_head: return {problem.sequences(), problem.kv_heads, 1, 1};
    case Axes::per_sequence:
    case Axes::per_page: return {problem.sequences(), 1, 1, 1};
    case Axes::per_score: break;
  }
  if (operand == Operand::keep) return problem.score_shape();
  const std::optional<ScoreAxes>& axes = operand == Operand::mask ? problem.mask : problem.bias;
  return shape_along(axes.value(), problem.score_shape());
}

DType dtype_of(const Problem& problem, Operand operand) {
  if (const std::optional<DType> fixed = info_of(operand).dtype) return *fixed;
  if (operand == Operand::bias && problem.is_merge()) return DType::fp32;
  if (operand == Operand::q) return problem.dtype;
  return is_key_side(operand) && !is_output(operand) ? problem.kv_type() : problem.output_type();
}

std::string types_text(const Problem& problem) {
  const std::string of_q(name_of(problem.dtype));
  return problem.kv_dtype ? fmt::format("{}+{}", of_q, name_of(*problem.kv_dtype)) : of_q;
}

}  // namespace attncheck
