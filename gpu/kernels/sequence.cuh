// One sequence of a call: where its rows lie, which keys a query sees, and how a score is formed.
#pragma once

#include "attncheck.h"
#include "tiles.cuh"

namespace fa2 {

constexpr float kLog2e = 1.4426950408889634F;
constexpr float kLn2 = 0.6931471805599453F;

__host__ __device__ constexpr int ceil_div(int a, int b) {
  return a / b + (a % b > 0 ? 1 : 0);
}

/// From a row's maximum, in base 2, and its sum.
__device__ inline float log_sum_exp(float m, float l) {
  return (m + log2f(l)) * kLn2;
}

/// Peels one coordinate off a block's index. Grids are flat, since y and z stop at 65,535.
__device__ inline int next_digit(int& index, int base) {
  const int digit = index % base;
  index /= base;
  return digit;
}

/// The rows of Q in one batch entry of the tensors: a packed batch has one entry.
__host__ __device__ inline int rows_per_head(const attncheck_call& call) {
  return call.cu_seqlens_q ? call.total_queries : call.queries;
}

/// The rows of Q in all. LSE, and the workspace, have an entry for each.
__host__ __device__ inline int64_t query_rows(const attncheck_call& call) {
  return int64_t{call.cu_seqlens_q ? 1 : call.batch} * call.heads * rows_per_head(call);
}

/// The head size of V and O. A dense kernel knows that it is that of Q.
template <bool General>
__device__ inline int value_size(const attncheck_call& call) {
  return General ? call.value_size : call.head_size;
}

/// begin <= i < end
struct Range {
  int begin;
  int end;
};

struct Position {
  int query;
  int key;
};

/// Where a warp's tile of scores lies. If `kTransposed`, keys run down it and queries across.
template <bool kTransposed>
struct TilePlace {
  int b;
  int head;
  Position corner;

  /// The position of an element, by the thread's own row and column.
  template <class Tile>
  [[nodiscard]] __device__ Position of(int r, int c) const {
    if (kTransposed) return {corner.query + Tile::column(c), corner.key + Tile::row(r)};
    return {corner.query + Tile::row(r), corner.key + Tile::column(c)};
  }
};

struct Sequence {
  int entry;      // along the tensors' batch axis
  int key_entry;  // the same for K and V, where with pages it is left to the table
  int first_query = 0;
  int first_key = 0;
  int queries;
  int keys;
  int shift;  // the diagonal of query i is i + shift
  int lower;  // key j is visible if lower <= j - i <= upper
  int upper;

  /// Only a `General` kernel looks for pages and used lengths.
  template <bool General = false>
  __device__ Sequence(const attncheck_call& call, int b, std::bool_constant<General> /*kind*/ = {})
      : entry(b), queries(call.queries), keys(call.keys) {
    const bool paged = General && call.block_table;
    if (call.cu_seqlens_q) {
      entry = 0;
      first_query = call.cu_seqlens_q[b];
      if (!paged) first_key = call.cu_seqlens_k[b];
      queries = call.cu_seqlens_q[b + 1] - first_query;
      if (!paged) keys = call.cu_seqlens_k[b + 1] - first_key;
    }
    key_entry = paged ? 0 : entry;
    if (General && call.seqused_k) keys = call.seqused_k[b];
    shift = call.mask == ATTNCHECK_CAUSAL_TOP_LEFT ? 0 : keys - queries;
    // No key is further than this from a diagonal. The number of keys alone is too little when
    // there are more queries.
    const int reach = max(queries, keys);
    const int right = call.mask == ATTNCHECK_NO_MASK ? call.window_right : 0;
    lower = shift - (call.window_left < 0 ? reach : min(call.window_left, reach));
    upper = shift + (right < 0 ? reach : min(right, reach));
  }

  [[nodiscard]] __device__ Range keys_seen_by(const Range& rows) const {
    return {max(rows.begin + lower, 0), min(rows.end + upper, keys)};
  }

  /// The keys before this one are before every query's window. In a cache they may be NaN.
  [[nodiscard]] __device__ int first_seen_key() const { return max(lower, 0); }

  [[nodiscard]] __device__ Range queries_that_see(const Range& columns) const {
    return {max(columns.begin - upper, 0), min(columns.end - lower, queries)};
  }

  /// Whether a tile has keys that are too late, or too early, for some of its queries.
  [[nodiscard]] __device__ bool hides_late_keys(const Range& rows, const Range& columns) const {
    return columns.end - 1 - rows.begin > upper;
  }
  [[nodiscard]] __device__ bool hides_early_keys(const Range& rows, const Range& columns) const {
    return columns.begin - (rows.end - 1) < lower;
  }

  template <class T>
  [[nodiscard]] __device__ GlobalRows<T> query_side(const attncheck_call& call,
                                                    const attncheck_tensor& t, int head) const {
    return {start<T>(t, entry, head, first_query), t.row_stride, queries, call.head_size};
  }

  template <class T>
  [[nodiscard]] __device__ GlobalRows<T> key_side(const attncheck_call& call,
                                                  const attncheck_tensor& t, int head) const {
    return {start<T>(t, key_entry, head, first_key), t.row_stride, keys, call.head_size};
  }

  /// Where a head's first query stands among query_rows().
  [[nodiscard]] __device__ int64_t first_row(const attncheck_call& call, int head) const {
    return (int64_t{entry} * call.heads + head) * rows_per_head(call) + first_query;
  }

 private:
  template <class T>
  [[nodiscard]] __device__ static T* start(const attncheck_tensor& t, int entry, int head,
                                           int row) {
    return in_one_piece(static_cast<T*>(t.data) + entry * t.batch_stride + head * t.head_stride +
                        row * t.row_stride);
  }
};

/// Scores are kept in base 2, so that each weight costs one ex2.
struct Scoring {
  float scale;  // of the product; or of its tanh, with a softcap
  float inner;  // of the product inside tanh
  float slope;
  bool capped;

  __device__ Scoring(const attncheck_call& call, int b, int head)
      : scale((call.softcap > 0 ? call.softcap : call.scale) * kLog2e),
        inner(call.softcap > 0 ? call.scale / call.softcap : 0),
        slope(call.alibi_slopes ? call.alibi_slopes[b * call.heads + head] * kLog2e : 0),
        capped(call.softcap > 0) {}

  [[nodiscard]] __device__ float cap(float product) const { return fast_tanh(product * inner); }

  /// Rounded here, so that it is not fused into the subtraction of the maximum. The largest score
  /// would then miss the maximum by its rounding error, which for huge scores overflows ex2.
  [[nodiscard]] __device__ float scaled(float x) const { return __fmul_rn(x, scale); }

  [[nodiscard]] __device__ float with_alibi(float score, int distance) const {
    return fmaf(-slope, fabsf(static_cast<float>(distance)), score);
  }
};

}  // namespace fa2
