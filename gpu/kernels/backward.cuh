// The backward pass: Algorithm 2 of the FlashAttention-2 paper. A block owns a tile of keys of one
// KV head and passes every query that sees them over it, recomputing P from LSE.
//
// It works on transposed scores, keys down and queries across. A warp's P' and dS' are then left
// operands for dV and dK as they stand in its registers. Only dQ needs dS from every warp.
#pragma once

#include "fragments.cuh"
#include "sequence.cuh"

namespace fa2 {

/// Sizes keep a thread within its registers, and a block within the 99 KiB of sm_86.
template <int D>
struct BackwardTiling {
  static constexpr int kRows = D <= 64 ? 64 : 32;
  static constexpr int kKeys = D <= 192 ? 2 * kRows : kRows;
  /// Warps that share 16 keys, each with its own columns of dK and dV.
  static constexpr int kParts = D <= 128 ? 1 : 128 / kKeys;
  static constexpr int kWarps = kKeys / 16 * kParts;
  static constexpr int kThreads = 32 * kWarps;

  using KeyTile = SharedTile<kKeys, D>;
  using QueryTile = SharedTile<kRows, D>;
  using ScoreTile = SharedTile<kKeys, kRows>;
  static constexpr int kTileBytes = 2 * KeyTile::kBytes + 2 * QueryTile::kBytes + ScoreTile::kBytes;
  static constexpr int kSharedBytes = kTileBytes + kRows * sizeof(float2);
};

struct Sums {
  float2* stats;  // for each query row: LSE in base 2, and delta
  float* dq;      // (slices, query rows, width), before scaling
  int width;      // the head size of the kernel, which may be above the call's
  /// Blocks for each sequence and KV head. Block n takes key tiles n, n + blocks and so on.
  int blocks;
  /// 1: all blocks add to one dQ, in whatever order they run. Or `blocks`: each has its own, and
  /// its barriers fix the order of the additions to an element.
  int slices;

  [[nodiscard]] __device__ float* dq_row(const attncheck_call& call, int slice, int64_t row) const {
    return dq + (slice * query_rows(call) + row) * width;
  }
};

template <class T, int D>
class KeyTileGradients {
  using Tiling = BackwardTiling<D>;
  static constexpr int kThreads = Tiling::kThreads;
  static constexpr int kKeys = Tiling::kKeys;
  static constexpr int kRows = Tiling::kRows;
  static constexpr int kColumns = D / Tiling::kParts;
  using Scores = Accumulator<16, kRows>;

 public:
  __device__ KeyTileGradients(const attncheck_call& call, const Sums& sums,
                              const Sequence& sequence, int first_key)
      : call_(call),
        sums_(sums),
        sequence_(sequence),
        keys_{first_key, min(first_key + kKeys, sequence.keys)},
        rows_(sequence.queries_that_see(keys_)) {}

  __device__ void run(int b, int kv_head, int slice) {
    if (rows_.begin < rows_.end) {
      load_tile<kThreads>(k_, tile_of<const T>(call_.k, kv_head));
      load_tile<kThreads>(v_, tile_of<const T>(call_.v, kv_head));
      // The heads of a group add up in float32, and are rounded once.
      const int group = call_.heads / call_.kv_heads;
      for (int head = kv_head * group; head < (kv_head + 1) * group; ++head) {
        add_head(b, head, slice);
      }
    }
    __syncthreads();  // K is done with
    dk_.for_each([&](int, int, float& x) { x *= call_.scale; });
    put(Rounded<T, 16, kColumns>(dk_), k_, warp_key(), warp_column());
    put(Rounded<T, 16, kColumns>(dv_), v_, warp_key(), warp_column());
    __syncthreads();
    store_tile<kThreads>(k_, tile_of<T>(call_.dk, kv_head));
    store_tile<kThreads>(v_, tile_of<T>(call_.dv, kv_head));
  }

 private:
  __device__ static int warp_key() { return warp_id() / Tiling::kParts * 16; }
  __device__ static int warp_column() { return warp_id() % Tiling::kParts * kColumns; }
  __device__ static float2* stats() {
    return reinterpret_cast<float2*>(shared_memory() + Tiling::kTileBytes);
  }

  template <class Element>
  [[nodiscard]] __device__ GlobalRows<Element> tile_of(const attncheck_tensor& t, int head) const {
    return sequence_.key_side<Element>(call_, t, head).slice(keys_.begin, keys_.end);
  }

  __device__ void load_queries(int head, int row) {
    load_tile<kThreads>(q_,
                        sequence_.query_side<const T>(call_, call_.q, head).slice(row, rows_.end));
    load_tile<kThreads>(
        do_, sequence_.query_side<const T>(call_, call_.d_o, head).slice(row, rows_.end));
    const int i = static_cast<int>(threadIdx.x);
    if (i < kRows) {
      stats()[i] = row + i < rows_.end ? sums_.stats[sequence_.first_row(call_, head) + row + i]
                                       : float2{0, 0};
    }
  }

  __device__ void add_head(int b, int head, int slice) {
    const Scoring scoring(call_, b, head);
    load_queries(head, rows_.begin);
    for (int row = rows_.begin; row < rows_.end; row += kRows) {
      await_tiles();  // Q and dO are here, and the last dS is done with
      Scores p;
      Scores ds;
      multiply<T, D>(p, rows_of(k_, warp_key()), rows_of(q_));
      multiply<T, D>(ds, rows_of(v_, warp_key()), rows_of(do_));
      differentiate(p, ds, scoring, row);

      const Rounded<T, 16, kRows> rounded_ds(ds);
      multiply<T, kRows>(dv_, Rounded<T, 16, kRows>(p), columns_of(do_, warp_column()));
      multiply<T, kRows>(dk_, rounded_ds, columns_of(q_, warp_column()));
      if (warp_column() == 0) put(rounded_ds, ds_, warp_key(), 0);

      __syncthreads();  // dS is here, and Q and dO are done with
      if (row + kRows < rows_.end) load_queries(head, row + kRows);
      add_to_dq(sums_.dq_row(call_, slice, sequence_.first_row(call_, head) + row),
                rows_.end - row);
    }
  }

  /// From the products Q K' and dP = dO V' to P and dS = P (dP - delta).
  __device__ void differentiate(Scores& p, Scores& ds, const Scoring& scoring, int row) const {
    const int key = keys_.begin + warp_key();
    const int i = row + p.column(0);
    const int j = key + p.row(0);
    ds.for_each([&](int, int c, float& x) { x -= stats()[ds.column(c)].y; });
    if (scoring.capped) {
      p.for_each([&](int r, int c, float& x) {
        x = scoring.cap(x);
        ds(r, c) *= 1 - x * x;
      });
    }
    p.for_each([&](int, int, float& x) { x = scoring.scaled(x); });
    if (scoring.slope != 0) {
      p.for_each([&](int r, int c, float& x) {
        x = scoring.with_alibi(x, j - i - sequence_.shift + (p.row_step(r) - p.column_step(c)));
      });
    }
    // With huge scores, the rounding of LSE alone could take P far above 1, and on to infinity.
    p.for_each([&](int, int c, float& x) { x = fast_exp2(fminf(x - stats()[p.column(c)].x, 0)); });

    // Queries past the end need no mask: their dO and delta are zero.
    if (key + 16 > keys_.end || !sequence_.sees_all({row, row + kRows}, {key, key + 16})) {
      p.for_each([&](int r, int c, float& x) {
        const int first = j + p.row_step(r) - sequence_.upper - i;
        const int last =
            j + p.row_step(r) < keys_.end ? j + p.row_step(r) - sequence_.lower - i : -1;
        if (p.column_step(c) < first || p.column_step(c) > last) x = 0;
      });
    }
    ds.for_each([&](int r, int c, float& x) { x *= p(r, c); });
  }

  /// dQ += dS K. Each warp takes 16 queries and a share of the columns.
  __device__ void add_to_dq(float* to, int rows) const {
    constexpr int kShares = Tiling::kWarps / (kRows / 16);
    constexpr int kShare = D / kShares;
    constexpr int kStep = kShare % 32 == 0 ? 32 : 16;  // columns at a time, to spare registers
    const int row = warp_id() / kShares * 16;
    if (row >= rows) return;

    const int first = warp_id() % kShares * kShare;
#pragma unroll 1
    for (int column = first; column < min(first + kShare, call_.head_size); column += kStep) {
      Accumulator<16, kStep> dq;
      multiply<T, kKeys>(dq, columns_of(ds_, row), columns_of(k_, column));
      float* own = to + ((row + dq.row(0)) * D + column + dq.column(0));
      dq.for_each([&](int r, int c, float x) {
        if (row + dq.row(r) < rows) atomicAdd(own + (dq.row_step(r) * D + dq.column_step(c)), x);
      });
    }
  }

  const attncheck_call& call_;
  const Sums& sums_;
  const Sequence& sequence_;
  Range keys_;
  Range rows_;
  typename Tiling::KeyTile k_{shared_memory_address()};
  typename Tiling::KeyTile v_{k_.end()};
  typename Tiling::QueryTile q_{v_.end()};
  typename Tiling::QueryTile do_{q_.end()};
  typename Tiling::ScoreTile ds_{do_.end()};
  Accumulator<16, kColumns> dk_;
  Accumulator<16, kColumns> dv_;
};

template <class T, int D>
__global__ void __launch_bounds__(BackwardTiling<D>::kThreads)
    backward_kernel(const __grid_constant__ attncheck_call call,
                    const __grid_constant__ Sums sums) {
  constexpr int kKeys = BackwardTiling<D>::kKeys;
  int index = static_cast<int>(blockIdx.x);
  const int block = next_digit(index, sums.blocks);
  const int kv_head = next_digit(index, call.kv_heads);
  const Sequence sequence(call, index);

  // Each thread refills just the chunks of K and V that it has stored, so no barrier is needed
  // between tiles.
  for (int key = block * kKeys; key < sequence.keys; key += sums.blocks * kKeys) {
    KeyTileGradients<T, D>(call, sums, sequence, key).run(index, kv_head, block % sums.slices);
  }
}

}  // namespace fa2
