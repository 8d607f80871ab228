// One attention problem: its sizes and options, and from those which keys each query sees.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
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

/// The axes along which a mask or a bias varies. It is repeated along the others.
struct ScoreAxes {
  bool batch = false;
  bool head = false;
  bool query = false;
  bool key = false;

  bool operator==(const ScoreAxes&) const = default;
};

/// The axes of a tensor of this shape, and back.
ScoreAxes axes_of(const Shape& shape);
Shape shape_along(const ScoreAxes& axes, const Shape& scores);

/// The letters of the axes, of "bhqk". The reader throws InputError for any other text.
std::string name_of(const ScoreAxes& axes);
ScoreAxes score_axes_named(std::string_view letters);

/// Where a kernel finds K and V. cases/cache_layout.hpp works that out, and the oracle ignores it.
struct Cache {
  Index page = 0;             // the rows of a page; 0 if there are no pages
  bool shared_pages = false;  // the sequences start with the same keys, in the same pages
  bool left_padding = false;  // a sequence starts after some unused rows
  bool slots = false;         // a sequence's batch entry is looked up in a table
  bool append = false;        // the last keys, one for each query, are yet to be written to it
  bool evicted = false;       // the keys before every query's window are gone
  bool v_in_k = false;        // V is the first channels of K, as in multi-head latent attention

  bool operator==(const Cache&) const = default;
};

struct Problem {
  Index batch = 1;
  Index heads = 1;
  Index kv_heads = 1;
  Index queries = 1;
  Index keys = 1;
  Index head_size = 1;
  Index value_size = 1;           // V's head size
  DType dtype = DType::fp16;      // of Q
  std::optional<DType> kv_dtype;  // if K and V are narrower than Q; see may_pair()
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

  /// Empty, or how many of its rows each sequence uses. The rest are spare.
  std::vector<Index> seqused_q;
  std::vector<Index> seqused_k;

  Index chunk = 0;     // if not 0, a query sees only the chunk of keys that its diagonal is in
  double dropout = 0;  // the probability with which a weight is dropped

  // The operands that not every problem has.
  std::optional<ScoreAxes> mask;
  std::optional<ScoreAxes> bias;
  bool bias_gradient = false;
  bool sinks = false;
  bool sink_gradient = false;
  bool descales = false;
  bool scalar_descales = false;  // one value serves all sequences and heads

  /// If not 0, this is the merge of partial results for so many queries; see oracle/merge.hpp.
  Index merged_queries = 0;

  // How the kernel is asked to compute. No true value depends on these.
  Index splits = 0;  // the parts to cut the keys into; 0 leaves that to the kernel
  bool deterministic = false;
  Cache cache;

  Sample sample;

  [[nodiscard]] DType kv_type() const { return kv_dtype.value_or(dtype); }
  [[nodiscard]] bool quantised() const { return is_fp8(kv_type()); }
  /// Whether Q and O are float32 beside 16-bit K and V.
  [[nodiscard]] bool has_wide_q() const { return kv_dtype && !quantised(); }
  /// The type that such a kernel may compute in, or else that of Q.
  [[nodiscard]] DType narrow_type() const { return has_wide_q() ? kv_type() : dtype; }
  /// The type of O, a bias and the gradients.
  [[nodiscard]] DType output_type() const { return is_fp8(dtype) ? DType::bf16 : dtype; }

  [[nodiscard]] bool is_merge() const { return merged_queries > 0; }
  /// Whether it is of a kind that only inference has, so that there is no backward pass.
  [[nodiscard]] bool is_forward_only() const {
    return quantised() || has_wide_q() || is_merge() || cache != Cache{};
  }

  [[nodiscard]] bool sampled() const { return sample.of != 0; }
  /// Turns a position among sampled queries into its position in the whole problem, and one in a
  /// merge into that in the kernel's tensors.
  [[nodiscard]] Position in_whole(Position at) const {
    if (sampled()) at.row = sample.rows[at.row];
    if (is_merge()) at = {at.batch, at.head / merged_queries, at.head % merged_queries, at.column};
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
  /// The row at which the last sequence's share of a tensor ends.
  [[nodiscard]] Index used_queries() const { return packed() ? cu_seqlens_q.back() : queries; }
  [[nodiscard]] Index used_keys() const { return packed() ? cu_seqlens_k.back() : keys; }

  /// Whether a row is unused: after the last sequence, or past a sequence's used length.
  [[nodiscard]] bool is_spare_query(Index b, Index query) const;
  [[nodiscard]] bool is_spare_key(Index b, Index key) const;

  /// The rows of K that a sequence uses, in its batch entry.
  [[nodiscard]] Range keys_of(Index sequence) const;

  /// The sequence of a query. That of a spare query has no keys.
  [[nodiscard]] Sequence sequence_of(Index b, Index query) const;

  /// The key at a query's own position, from which masks, windows and ALiBi measure. Aligned
  /// bottom-right unless the mask is top-left, so it may lie outside the sequence.
  [[nodiscard]] Index diagonal(const Sequence& sequence, Index query) const;

  /// The keys of its sequence that causality, the window and chunks leave to a query. Within a
  /// batch entry, neither end falls as the query rises.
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

/// Whether the operand is among the problem's. No stored input is.
bool has_operand(const Problem& problem, Operand operand);

/// The shape in which the oracle holds an operand, or that of an absent tensor if there is none.
Shape shape_of(const Problem& problem, Operand operand);

DType dtype_of(const Problem& problem, Operand operand);

/// The types of Q and of the cache, as ids and reports give them: "bf16", or "bf16+e4m3".
std::string types_text(const Problem& problem);

/// Whether test(batch entry, query) holds for some query that is not spare.
template <class Test>
bool any_query(const Problem& problem, const Test& test) {
  const bool all_alike = problem.seqused_q.empty() && problem.seqused_k.empty();
  for (Index b = 0; b < (all_alike ? 1 : problem.batch); ++b) {
    for (Index i = 0; i < problem.queries; ++i) {
      if (!problem.is_spare_query(b, i) && test(b, i)) return true;
    }
  }
  return false;
}

}  // namespace attncheck
