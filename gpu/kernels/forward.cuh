// The forward pass. A block takes one tile of queries of one head through one split of the keys,
// and each of its warps owns some of those queries from start to end.
#pragma once

#include "sequence.cuh"
#include "softmax.cuh"

namespace fa2 {

template <int D>
struct ForwardTiling {
  static constexpr int kThreads = 128;
  // Above 64 channels, two 16-row pieces of O leave a thread too few registers.
  static constexpr int kWarpRows = D <= 64 ? 32 : 16;
  static constexpr int kRows = kWarpRows * kThreads / 32;
  static constexpr int kKeys = 64;

  using QueryTile = SharedTile<kRows, D>;
  using KeyTile = SharedTile<kKeys, D>;
  static constexpr int kSharedBytes = QueryTile::kBytes + 2 * KeyTile::kBytes;
};

/// The states of the splits, each (splits, query rows, ...), in float32.
struct Partials {
  int splits;
  float2* ml;  // the maximum, in base 2, and the sum
  float* u;    // the output before its division
};

__device__ inline float log_sum_exp(float m, float l) {
  return (m + log2f(l)) * kLn2;
}

/// Splits are whole tiles, unless they are shorter than one. The last ones may be empty.
template <int kKeys>
__device__ inline Range keys_of_split(int keys, int split, int splits) {
  int length = ceil_div(keys, splits);
  if (length > kKeys) length = ceil_div(length, kKeys) * kKeys;
  const int begin = static_cast<int>(min(int64_t{split} * length, int64_t{keys}));
  return {begin, min(begin + length, keys)};
}

/// From products to scores. `row` and `key` are the corner of the tile; keys stop at `key_end`.
template <int Rows, int Keys>
__device__ inline void score_tile(Accumulator<Rows, Keys>& s, const Sequence& sequence,
                                  const Scoring& scoring, int row, int key, int key_end) {
  if (scoring.capped) s.for_each([&](int, int, float& x) { x = scoring.cap(x); });
  s.for_each([&](int, int, float& x) { x = scoring.scaled(x); });
  const int i = row + s.row(0);
  const int j = key + s.column(0);
  if (scoring.slope != 0) {
    s.for_each([&](int r, int c, float& x) {
      x = scoring.with_alibi(x, j - i - sequence.shift + (s.column_step(c) - s.row_step(r)));
    });
  }
  if (key + Keys <= key_end && sequence.sees_all({row, row + Rows}, {key, key + Keys})) return;

  s.for_each([&](int r, int c, float& x) {
    // Keys past the end were loaded as zeros, and a score of 0 can outweigh every real one.
    const int last = min(i + s.row_step(r) + sequence.upper, key_end - 1) - j;
    const int first = i + s.row_step(r) + sequence.lower - j;
    if (s.column_step(c) < first || s.column_step(c) > last) x = -INFINITY;
  });
}

template <int Rows, int D>
__device__ inline void write_partials(const attncheck_call& call, const Partials& partials,
                                      int64_t first, int rows, const OnlineSoftmax<Rows>& softmax,
                                      Accumulator<Rows, D>& o) {
  o.for_each_pair([&](int r, int c, float low, float high) {
    if (o.row(r) >= rows || o.column(c) >= call.head_size) return;
    const int64_t row = first + o.row(r);
    *reinterpret_cast<float2*>(partials.u + row * call.head_size + o.column(c)) = {low, high};
    if (o.column(c) == 0) partials.ml[row] = {softmax.m[r], softmax.l[r]};
  });
}

template <class T, int D>
__global__ void __launch_bounds__(ForwardTiling<D>::kThreads)
    forward_kernel(const __grid_constant__ attncheck_call call, const Partials partials) {
  using Tiling = ForwardTiling<D>;
  constexpr int kThreads = Tiling::kThreads;
  constexpr int kKeys = Tiling::kKeys;

  // Under a causal mask the last tiles have the most work, so they go first.
  const int tiles = ceil_div(call.queries, Tiling::kRows);
  int index = static_cast<int>(blockIdx.x);
  const int first = (tiles - 1 - next_digit(index, tiles)) * Tiling::kRows;
  const int split = next_digit(index, partials.splits);
  const int head = next_digit(index, call.heads);
  const Sequence sequence(call, index);
  if (first >= sequence.queries) return;

  const Range rows{first, min(first + Tiling::kRows, sequence.queries)};
  const Range part = keys_of_split<kKeys>(sequence.keys, split, partials.splits);
  const Range seen = sequence.keys_seen_by(rows);
  const Range keys{max(part.begin, seen.begin), min(part.end, seen.end)};

  const int kv_head = head / (call.heads / call.kv_heads);
  const auto k = sequence.key_side<const T>(call, call.k, kv_head);
  const auto v = sequence.key_side<const T>(call, call.v, kv_head);
  const typename Tiling::QueryTile q_tile{shared_memory_address()};
  const typename Tiling::KeyTile k_tile{q_tile.end()};
  const typename Tiling::KeyTile v_tile{k_tile.end()};
  if (keys.begin < keys.end) {
    load_tile<kThreads>(q_tile,
                        sequence.query_side<const T>(call, call.q, head).slice(first, rows.end));
    load_tile<kThreads>(k_tile, k.slice(keys.begin, keys.end));
  }

  const Scoring scoring(call, index, head);
  const int warp_row = warp_id() * Tiling::kWarpRows;
  Accumulator<Tiling::kWarpRows, D> o;
  OnlineSoftmax<Tiling::kWarpRows> softmax;

  for (int key = keys.begin; key < keys.end; key += kKeys) {
    await_tiles();  // K is here, and the last V is done with
    load_tile<kThreads>(v_tile, v.slice(key, keys.end));
    Accumulator<Tiling::kWarpRows, kKeys> s;
    multiply<T, D>(s, rows_of(q_tile, warp_row), rows_of(k_tile));

    await_tiles();  // V is here, and K is done with
    if (key + kKeys < keys.end) load_tile<kThreads>(k_tile, k.slice(key + kKeys, keys.end));
    score_tile(s, sequence, scoring, first + warp_row, key, keys.end);
    softmax.step(s, o);
    multiply<T, kKeys>(o, Rounded<T, Tiling::kWarpRows, kKeys>(s), columns_of(v_tile));
  }
  softmax.finish();

  const int64_t first_row = sequence.first_row(call, head) + first + warp_row;
  const int own_rows = rows.end - first - warp_row;
  if (partials.splits > 1) {
    write_partials(call, partials, split * query_rows(call) + first_row, own_rows, softmax, o);
    return;
  }
  o.for_each([&](int r, int c, float& x) {
    x *= normaliser(softmax.l[r]);
    if (c == 0 && o.column(0) == 0 && o.row(r) < own_rows) {
      call.lse[first_row + o.row(r)] = log_sum_exp(softmax.m[r], softmax.l[r]);
    }
  });
  // O leaves through the warp's own rows of the Q tile, so that it is stored in whole chunks.
  put(Rounded<T, Tiling::kWarpRows, D>(o), q_tile, warp_row, 0);
  __syncthreads();
  store_tile<kThreads>(q_tile, sequence.query_side<T>(call, call.o, head).slice(first, rows.end));
}

}  // namespace fa2
