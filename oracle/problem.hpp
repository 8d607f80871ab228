// One attention problem: its sizes and options, and from those which keys each query sees.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "oracle/operands.hpp"
#include "oracle/tensor.hpp"

namespace attncheck {

enum class Causal : std::uint8_t { none, bottom_right, top_left };

inline constexpr std::array kCausals{Causal::none, Causal::bottom_right, Causal::top_left};

std::string_view name_of(Causal causal);

/// A position as messages give it: "[b0 s5 h1 d17]".
std::string position_text(const Position& at);

/// Indices begin <= i < end.
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return std::max<Index>(end - begin, 0); }
  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] bool contains(Index i) const { return begin <= i && i < end; }
};

inline Range intersect(const Range& a, const Range& b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

/// How far before and after its own position a query sees, inclusive. -1 is no limit.
struct Window {
  Index left = -1;
  Index right = -1;

  [[nodiscard]] bool limited() const { return left >= 0 || right >= 0; }
  bool operator==(const Window&) const = default;
};

/// The rows of Q and of K that attend to each other: a batch entry, or one part of a packed batch.
struct Sequence {
  Index index = 0;
  Range queries;
  Range keys;
  Range whole_queries;  // differs from `queries` only in a sample, where it is the whole problem's
};

/// Says that a problem's queries are only some rows of a longer one's.
struct Sample {
  Index of = 0;                     // queries in the whole problem; 0 if this is the whole
  std::vector<Index> rows;          // where each query stands there
  std::vector<Index> cu_seqlens_q;  // of the whole problem
};

struct Problem {
  Index batch = 1;
  Index heads = 1;
  Index kv_heads = 1;
  Index queries = 1;
  Index keys = 1;
  Index head_size = 1;
  Index value_size = 1;  // V's head size
  DType dtype = DType::fp16;
  Causal causal = Causal::none;
  double scale = 1;
  Window window;
  double softcap = 0;  // 0 for none

  /// Empty, or one for each head, or one for each sequence and head.
  std::vector<double> alibi_slopes;

  /// Empty, or where each sequence of a packed batch starts, and then where the last one ends. The
  /// tensors of a packed batch have one batch entry. They may have spare rows after the last
  /// sequence, which see nothing and which nothing sees.
  std::vector<Index> cu_seqlens_q;
  std::vector<Index> cu_seqlens_k;

  // How the kernel is asked to compute. No true value depends on these.
  Index splits = 0;  // the parts to cut the keys into; 0 leaves that to the kernel
  bool deterministic = false;

  Sample sample;

  [[nodiscard]] bool sampled() const { return sample.of != 0; }
  /// Turns a position among sampled queries into its position in the whole problem.
  [[nodiscard]] Position in_whole(Position at) const {
    if (sampled()) at.row = sample.rows[at.row];
    return at;
  }

  [[nodiscard]] Shape query_shape() const { return {batch, heads, queries, head_size}; }
  [[nodiscard]] Shape key_shape() const { return {batch, kv_heads, keys, head_size}; }
  [[nodiscard]] Shape value_shape() const { return {batch, kv_heads, keys, value_size}; }
  [[nodiscard]] Shape output_shape() const { return {batch, heads, queries, value_size}; }
  [[nodiscard]] Shape row_shape() const { return {batch, heads, queries, 1}; }
  [[nodiscard]] Shape score_shape() const { return {batch, heads, queries, keys}; }

  /// How many query heads share one key and value head.
  [[nodiscard]] Index group() const { return heads / kv_heads; }
  [[nodiscard]] Index kv_head(Index head) const { return head / group(); }

  [[nodiscard]] bool packed() const { return !cu_seqlens_q.empty(); }
  [[nodiscard]] Index sequences() const { return packed() ? std::ssize(cu_seqlens_q) - 1 : batch; }
  /// How many rows belong to a sequence, and so are not spare.
  [[nodiscard]] Index used_queries() const { return packed() ? cu_seqlens_q.back() : queries; }
  [[nodiscard]] Index used_keys() const { return packed() ? cu_seqlens_k.back() : keys; }

  [[nodiscard]] Sequence sequence_of(Index b, Index query) const;

  /// The key at a query's own position, from which masks, windows and ALiBi measure. Aligned
  /// bottom-right unless the mask is top-left, so it may lie outside the sequence.
  [[nodiscard]] Index diagonal(const Sequence& sequence, Index query) const;

  /// The keys of its sequence that causality and the window leave to a query. Within a batch entry,
  /// neither end falls as the query rises.
  [[nodiscard]] Range visible_keys(const Sequence& sequence, Index query) const;

  // The same two, for the query at a position.
  [[nodiscard]] Index diagonal(const Position& at) const {
    return diagonal(sequence_of(at.batch, at.row), at.row);
  }
  [[nodiscard]] Range visible_keys(const Position& at) const {
    return visible_keys(sequence_of(at.batch, at.row), at.row);
  }

  /// A range that holds the visible keys of all these queries of a batch entry.
  [[nodiscard]] Range keys_spanned(Index b, const Range& rows) const;

  /// The ALiBi slope of a query's head and sequence, or 0 without ALiBi.
  [[nodiscard]] double alibi_slope(const Position& query) const;

  /// Query-key-channel triples, masked or not: what the time of a pass is proportional to.
  [[nodiscard]] double work() const;
};

/// The most rows between two offsets of a packed batch, and at least 1.
Index longest_sequence(const std::vector<Index>& offsets);

/// FlashAttention-2's default scale, D^-1/2.
double default_scale(Index head_size);

// Each tensor is held in float64, several times over.
inline constexpr Index kMaxElements = Index{1} << 28;
// Hours of the fast tier.
inline constexpr double kMaxWork = 0x1p44;

/// Throws InputError if the problem contradicts itself, or is past one of the limits above. If
/// only so many `rows` will be judged, the work is theirs.
void validate(const Problem& problem, Index rows = 0);

Shape shape_of(const Problem& problem, Operand operand);

inline DType dtype_of(const Problem& problem, Operand operand) {
  return info_of(operand).dtype.value_or(problem.dtype);
}

}  // namespace attncheck
