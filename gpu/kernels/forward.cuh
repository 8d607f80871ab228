// The forward pass. A block takes one tile of queries of one head through one split of the keys,
// and each of its warps owns some of those queries from start to end.
#pragma once

#include "bias.cuh"
#include "dropout.cuh"
#include "pages.cuh"
#include "sinks.cuh"

namespace fa2 {

/// The hooks of a `General` kernel are compiled for each score of a thread, so its tiles are small.
template <int D, bool General>
struct ForwardTiling {
  static constexpr int kThreads = 128;
  // Two 16-row pieces use each fragment of K and V twice. Above 128 channels they do not fit.
  static constexpr int kWarpRows = D <= 128 && !General ? 32 : 16;
  static constexpr int kRows = kWarpRows * kThreads / 32;
  static constexpr int kKeys = General ? 32 : 64;

  using QueryTile = SharedTile<kRows, D>;
  using KeyTile = SharedTile<kKeys, D>;
  static constexpr int kSharedBytes = QueryTile::kBytes + 2 * KeyTile::kBytes;
};

/// The states of the splits, each (splits, query rows, ...), in float32.
struct Partials {
  int splits;
  float* u;    // the output before its division, as wide as the kernel's head size
  float2* ml;  // the maximum, in base 2, and the sum
};

/// Splits are whole tiles, unless they are shorter than one. The last ones may be empty.
template <int kKeys>
__device__ inline Range keys_of_split(int keys, int split, int splits) {
  int length = ceil_div(keys, splits);
  if (length > kKeys) length = ceil_div(length, kKeys) * kKeys;
  const int begin = static_cast<int>(min(int64_t{split} * length, int64_t{keys}));
  return {begin, min(begin + length, keys)};
}

/// Turns products into scores. `first` is the block's first query; keys stop at `key_end`.
/// `before_mask` may change the scores.
template <int Rows, int Keys, class Hook>
__device__ inline void score_tile(Accumulator<Rows, Keys>& s, const Sequence& sequence,
                                  const Scoring& scoring, int first, int key, int key_end,
                                  const Hook& before_mask) {
  if (scoring.capped) s.for_each([&](int, int, float& x) { x = scoring.cap(x); });
  s.for_each([&](int, int, float& x) { x = scoring.scaled(x); });
  const int thread = fresh_thread_id();
  const int row = first + (thread >> 5) * Rows;
  const int i = row + (thread >> 2 & 7);
  const int j = key + (thread & 3) * 2;
  if (scoring.slope != 0) {
    s.for_each([&](int r, int c, float& x) {
      x = scoring.with_alibi(x, j - i - sequence.shift + (s.column_step(c) - s.row_step(r)));
    });
  }
  before_mask();
  const Range rows{row, row + Rows};
  const Range keys{key, key + Keys};
  // Keys past the end were loaded as zeros, and a score of 0 can outweigh every real one.
  if (keys.end > key_end || sequence.hides_late_keys(rows, keys)) {
    s.for_each([&](int r, int c, float& x) {
      if (s.column_step(c) > min(i + s.row_step(r) + sequence.upper, key_end - 1) - j) {
        x = -INFINITY;
      }
    });
  }
  if (sequence.hides_early_keys(rows, keys)) {
    s.for_each([&](int r, int c, float& x) {
      if (s.column_step(c) - s.row_step(r) < i + sequence.lower - j) x = -INFINITY;
    });
  }
}

template <int Rows, int D>
__device__ inline void write_partials(const Partials& partials, int64_t first, int rows,
                                      const OnlineSoftmax<Rows>& softmax, Accumulator<Rows, D>& o) {
  float* own = partials.u + (first + o.row(0)) * D + o.column(0);
  o.for_each_pair([&](int r, int c, float low, float high) {
    if (o.row(r) >= rows) return;   // guard
    if (softmax.l[r] == 0) return;  // the merge skips it
    *reinterpret_cast<float2*>(own + (o.row_step(r) * D + o.column_step(c))) = {low, high};
  });
  const auto [row, m, l] = softmax.share();
  if (row < rows) partials.ml[first + row] = {m, l};  // guard
}

/// What a block has to do.
template <int kRows, bool General>
struct ForwardWork {
  int tile;
  int split;
  int head;
  int b;
  Sequence sequence;
  Range rows;

  // Under a causal mask the last tiles have the most work, so they go first.
  __device__ ForwardWork(const attncheck_call& call, int splits, int index)
      : tile(next_digit(index, ceil_div(call.queries, kRows))),
        split(next_digit(index, splits)),
        head(next_digit(index, call.heads)),
        b(index),
        sequence(call, b, std::bool_constant<General>{}) {
    rows.begin = (ceil_div(call.queries, kRows) - 1 - tile) * kRows;
    rows.end = min(rows.begin + kRows, sequence.queries);
  }
};

template <class T, bool General, int D, int WarpRows>
__device__ inline void write_results(const attncheck_call& call, const Partials& partials,
                                     const OnlineSoftmax<WarpRows>& softmax,
                                     Accumulator<WarpRows, D>& o) {
  using Tiling = ForwardTiling<D, General>;
  const ForwardWork<Tiling::kRows, General> work(call, partials.splits, fresh_block_id());
  const int warp_row = warp_id() * WarpRows;
  const int64_t first_row = work.sequence.first_row(call, work.head) + work.rows.begin + warp_row;
  const int own_rows = min(work.rows.end - work.rows.begin - warp_row, WarpRows);
  if (partials.splits > 1) {
    write_partials(partials, work.split * query_rows(call) + first_row, own_rows, softmax, o);
    return;
  }
  float inverse[WarpRows / 8];
#pragma unroll
  for (int r = 0; r < WarpRows / 8; ++r) inverse[r] = normaliser(softmax.l[r]);
  o.for_each([&](int r, int, float& x) { x *= inverse[r]; });
  const auto [row, m, l] = softmax.share();
  if (row < own_rows) call.lse[first_row + row] = log_sum_exp(m, l);  // guard

  // O leaves through the warp's own rows of the Q tile, so that it is stored in whole chunks.
  const typename Tiling::QueryTile tile{shared_memory_address()};
  put(Rounded<T, WarpRows, D>(o), tile, warp_row, 0);
  __syncthreads();  // O is here
  store_tile<Tiling::kThreads>(tile, work.sequence.template query_side<T>(call, call.o, work.head)
                                         .with_columns(value_size<General>(call))
                                         .slice(work.rows.begin, work.rows.end));
}

template <class T, int D, bool General>
__global__ void __launch_bounds__(ForwardTiling<D, General>::kThreads)
    forward_kernel(const __grid_constant__ attncheck_call call, const Partials partials) {
  using Tiling = ForwardTiling<D, General>;
  using Scores = Accumulator<Tiling::kWarpRows, Tiling::kKeys>;
  constexpr int kThreads = Tiling::kThreads;
  constexpr int kKeys = Tiling::kKeys;

  const ForwardWork<Tiling::kRows, General> work(call, partials.splits,
                                                 static_cast<int>(blockIdx.x));
  const Sequence& sequence = work.sequence;
  const Range& rows = work.rows;
  if (rows.begin >= sequence.queries) return;

  const Range part = keys_of_split<kKeys>(sequence.keys, work.split, partials.splits);
  const Range seen = sequence.keys_seen_by(rows);
  const Range keys{max(part.begin, seen.begin), min(part.end, seen.end)};

  const int kv_head = work.head / (call.heads / call.kv_heads);
  const auto k = through_pages<General>(sequence.key_side<const T>(call, call.k, kv_head), call,
                                        call.k, work.b);
  const auto v = through_pages<General>(
      sequence.key_side<const T>(call, call.v, kv_head).with_columns(value_size<General>(call)),
      call, call.v, work.b);
  const typename Tiling::QueryTile q_tile{shared_memory_address()};
  const typename Tiling::KeyTile k_tile{q_tile.end()};
  const typename Tiling::KeyTile v_tile{k_tile.end()};
  if (keys.begin < keys.end) {
    load_tile<kThreads>(
        q_tile, sequence.query_side<const T>(call, call.q, work.head).slice(rows.begin, rows.end));
    load_tile<kThreads>(k_tile, k.slice(keys.begin, keys.end));
  }

  const Scoring scoring(call, work.b, work.head);
  const int warp_row = warp_id() * Tiling::kWarpRows;
  Accumulator<Tiling::kWarpRows, D> o;
  OnlineSoftmax<Tiling::kWarpRows> softmax;

  for (int key = keys.begin; key < keys.end; key += kKeys) {
    await_tiles();  // K is here, and the last V is done with
    load_tile<kThreads>(v_tile, v.slice(key, keys.end));
    // Under a causal mask, the first warps see nothing of the last tile.
    const bool sees_any = key < rows.begin + warp_row + Tiling::kWarpRows + sequence.upper;
    Rounded<T, Tiling::kWarpRows, kKeys> p;
    if (sees_any) {
      const TilePlace<false> place{work.b, work.head, {rows.begin + warp_row, key}};
      Scores s;
      multiply<T, D>(s, rows_of(q_tile, warp_row), rows_of(k_tile));
      score_tile(s, sequence, scoring, rows.begin, key, keys.end, [&] {
        if constexpr (General) add_bias<T>(s, call, sequence, place);
      });
      softmax.step(s, o);
      if constexpr (General) DropoutMask<Scores>(call, place).apply(s);
      p = decltype(p)(s);
    }
    await_tiles();  // V is here, and K is done with
    if (key + kKeys < keys.end) load_tile<kThreads>(k_tile, k.slice(key + kKeys, keys.end));
    if (sees_any) multiply<T, kKeys>(o, p, columns_of(v_tile));
  }
  if constexpr (General) {
    const float gain = dropout_gain(call);
    o.for_each([&](int, int, float& x) { x *= gain; });
    // The merge adds up the splits' sums, so only one may have the sink.
    if (call.sinks && work.split == 0) add_sink(softmax, o, call.sinks[work.head]);
  }
  softmax.finish();
  write_results<T, General>(call, partials, softmax, o);
}

}  // namespace fa2
