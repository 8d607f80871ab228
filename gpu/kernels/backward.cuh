// The backward pass: Algorithm 2 of the FlashAttention-2 paper. A block owns a tile of keys of one
// KV head and passes every query that sees them over it, recomputing P from LSE.
//
// It works on transposed scores, keys down and queries across. A warp's P' and dS' are then left
// operands for dV and dK as they stand in its registers. Only dQ needs dS from every warp.
#pragma once

#include "bias.cuh"
#include "dropout.cuh"
#include "softmax.cuh"

namespace fa2 {

/// Sizes keep a thread within its registers, and a block within the 99 KiB of sm_86 or, if `Roomy`,
/// the 163 KiB of sm_80. A `General` kernel has small tiles, as in the forward pass.
template <int D, bool Roomy, bool General>
struct BackwardTiling {
  static constexpr int kRows = (D <= 96 && !General) || Roomy ? 64 : 32;
  static constexpr int kKeys = D <= 128 && !General ? 128 : 32 * (D <= 192 ? 2 : 1);
  static constexpr int kWarps = D <= 64 && General ? 4 : 8;
  static constexpr int kThreads = 32 * kWarps;
  /// Warps that share 16 keys, each with its own columns of dK and dV.
  static constexpr int kParts = kWarps * 16 / kKeys;
  /// The buffers for Q and dO. With two, the next queries are loaded during all five products, and
  /// not only the last.
  static constexpr int kStages = D <= 64 || Roomy ? 2 : 1;

  using KeyTile = SharedTile<kKeys, D>;
  using QueryTile = SharedTile<kRows, D>;
  using ScoreTile = SharedTile<kKeys, kRows>;
  static constexpr int kStageBytes = 2 * (QueryTile::kBytes + kRows * sizeof(float));
  static constexpr int kFixedBytes = 2 * KeyTile::kBytes + ScoreTile::kBytes;
  static constexpr int kSharedBytes = kFixedBytes + kStages * kStageBytes;
};

struct Sums {
  float* dq;     // (slices, query rows, width), before scaling
  float* stats;  // (2, query rows): LSE in base 2, and delta
  int width;     // the head size of the kernel, which may be above the call's
  /// Blocks for each sequence and KV head. Block n takes key tiles n, n + blocks and so on.
  int blocks;
  /// 1: all blocks add to one dQ, in whatever order they run. Or `blocks`: each has its own, and
  /// its barriers fix the order of the additions to an element.
  int slices;
  BiasSums dbias;

  [[nodiscard]] __device__ float* dq_row(const attncheck_call& call, int slice, int64_t row) const {
    return dq + (slice * query_rows(call) + row) * width;
  }
};

template <class T, int D, bool Roomy, bool General>
class KeyTileGradients {
  using Tiling = BackwardTiling<D, Roomy, General>;
  static constexpr int kThreads = Tiling::kThreads;
  static constexpr int kKeys = Tiling::kKeys;
  static constexpr int kRows = Tiling::kRows;
  static constexpr int kColumns = D / Tiling::kParts;
  using Scores = Accumulator<16, kRows>;

  /// A tile of queries in shared memory.
  struct Stage {
    int start;

    [[nodiscard]] __device__ typename Tiling::QueryTile q() const {
      return {shared_memory_address() + start};
    }
    [[nodiscard]] __device__ typename Tiling::QueryTile d_o() const { return {q().end()}; }

    /// A statistic of two adjacent queries: LSE if `which` is 0, and delta if it is 1.
    [[nodiscard]] __device__ float2 stats(int which, int query) const {
      const char* all = shared_memory() + start + 2 * Tiling::QueryTile::kBytes;
      return *reinterpret_cast<const float2*>(all + (which * kRows + query) * sizeof(float));
    }

    [[nodiscard]] __device__ Stage next() const {
      return {2 * Tiling::kFixedBytes + (Tiling::kStages - 1) * Tiling::kStageBytes - start};
    }
  };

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
      load_tile<kThreads>(v_, tile_of<const T>(call_.v, kv_head).with_columns(values()));
      // The heads of a group add up in float32, and are rounded once.
      const int group = call_.heads / call_.kv_heads;
      for (int head = kv_head * group; head < (kv_head + 1) * group; ++head) {
        add_head(b, head, slice);
      }
    }
    __syncthreads();  // K is done with
    dk_.for_each([&](int, int, float& x) { x *= call_.scale; });
    if constexpr (General) {
      const float gain = dropout_gain(call_);
      dv_.for_each([&](int, int, float& x) { x *= gain; });
    }
    put(Rounded<T, 16, kColumns>(dk_), k_, warp_key(), warp_column());
    put(Rounded<T, 16, kColumns>(dv_), v_, warp_key(), warp_column());
    __syncthreads();
    store_tile<kThreads>(k_, tile_of<T>(call_.dk, kv_head));
    store_tile<kThreads>(v_, tile_of<T>(call_.dv, kv_head).with_columns(values()));
  }

 private:
  __device__ static int warp_key() { return warp_id() / Tiling::kParts * 16; }
  __device__ static int warp_column() { return warp_id() % Tiling::kParts * kColumns; }
  [[nodiscard]] __device__ int values() const { return value_size<General>(call_); }

  template <class Element>
  [[nodiscard]] __device__ GlobalRows<Element> tile_of(const attncheck_tensor& t, int head) const {
    return sequence_.key_side<Element>(call_, t, head).slice(keys_.begin, keys_.end);
  }

  __device__ void load_queries(const Stage& stage, int head, int row) {
    if (row >= rows_.end) return;
    const auto rows = [&](const attncheck_tensor& t) {
      return sequence_.query_side<const T>(call_, t, head).slice(row, rows_.end);
    };
    load_tile<kThreads>(stage.q(), rows(call_.q));
    load_tile<kThreads>(stage.d_o(), rows(call_.d_o).with_columns(values()));
    const auto thread = static_cast<unsigned>(fresh_thread_id());
    if (thread >= 2 * kRows) return;
    const int i = row + static_cast<int>(thread % kRows);
    const float* stats = sums_.stats + thread / kRows * query_rows(call_);
    const bool exists = i < rows_.end;  // guard
    copy_async(stage.d_o().end() + 4 * thread, stats + sequence_.first_row(call_, head) + i,
               exists);
  }

  __device__ void add_head(int b, int head, int slice) {
    const Scoring scoring(call_, b, head);
    Stage stage{Tiling::kFixedBytes};
    load_queries(stage, head, rows_.begin);
    for (int row = rows_.begin; row < rows_.end; row += kRows, stage = stage.next()) {
      await_tiles();  // Q and dO are here, and the last dS is done with
      if (Tiling::kStages == 2) load_queries(stage.next(), head, row + kRows);
      Scores p;
      Scores ds;
      multiply<T, D>(p, rows_of(k_, warp_key()), rows_of(stage.q()));
      multiply<T, D>(ds, rows_of(v_, warp_key()), rows_of(stage.d_o()));
      const TilePlace<true> place{b, head, {row, keys_.begin + warp_key()}};
      if constexpr (General) {
        const DropoutMask<Scores> dropout(call_, place);
        dropout.apply(ds, dropout_gain(call_));
        differentiate(p, ds, stage, scoring, place);
        dropout.apply(p);
      } else {
        differentiate(p, ds, stage, scoring, place);
      }

      const Rounded<T, 16, kRows> rounded_ds(ds);
      multiply<T, kRows>(dv_, Rounded<T, 16, kRows>(p), columns_of(stage.d_o(), warp_column()));
      multiply<T, kRows>(dk_, rounded_ds, columns_of(stage.q(), warp_column()));
      if (warp_column() == 0) put(rounded_ds, ds_, warp_key(), 0);

      __syncthreads();  // dS is here, and Q and dO are done with
      if (Tiling::kStages == 1) load_queries(stage, head, row + kRows);
      add_to_dq(sums_.dq_row(call_, slice, sequence_.first_row(call_, head) + row),
                rows_.end - row);
    }
  }

  /// Turns the products Q K' and dP = dO V' into P and dS = P (dP - delta).
  __device__ void differentiate(Scores& p, Scores& ds, const Stage& stage, const Scoring& scoring,
                                const TilePlace<true>& place) const {
    const Range rows{place.corner.query, place.corner.query + kRows};
    const Range keys{place.corner.key, place.corner.key + 16};
    const int i = rows.begin + p.column(0);
    const int j = keys.begin + p.row(0);
    const auto stat = [&](int which, int c) {
      const float2 pair = stage.stats(which, p.column(c & ~1));
      return c % 2 == 0 ? pair.x : pair.y;
    };
    ds.for_each([&](int, int c, float& x) { x -= stat(1, c); });
    Scores dbias = ds;  // the bias is outside the softcap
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
    if constexpr (General) add_bias<T>(p, call_, sequence_, place);
    p.for_each([&](int, int c, float& x) {
      // A bias can hide a whole row, where the mask below does not.
      const float lse = General ? shift_for(stat(0, c)) : stat(0, c);
      // With huge scores, the rounding of LSE alone could take P far above 1, and on to infinity.
      x = fast_exp2(fminf(x - lse, 0));
    });

    // Queries past the end need no mask: their dO and delta are zero.
    if (keys.end > keys_.end || sequence_.hides_late_keys(rows, keys)) {
      p.for_each([&](int r, int c, float& x) {
        const int key = j + p.row_step(r);
        if (p.column_step(c) < max(key - sequence_.upper - i, key < keys_.end ? 0 : kRows)) x = 0;
      });
    }
    if (sequence_.hides_early_keys(rows, keys)) {
      p.for_each([&](int r, int c, float& x) {
        if (p.column_step(c) - p.row_step(r) > j - sequence_.lower - i) x = 0;
      });
    }
    ds.for_each([&](int r, int c, float& x) { x *= p(r, c); });
    if constexpr (General) {
      // Warps that share keys have the same scores.
      if (!call_.dbias.data || warp_column() != 0) return;
      dbias.for_each([&](int r, int c, float& x) { x *= p(r, c); });
      add_to_dbias(dbias, sums_.dbias, sequence_, place);
    }
  }

  /// dQ += dS K, as its transpose: eight lanes then add to eight adjacent channels, which are one
  /// sector. Each warp takes some of the channels of some of the queries.
  __device__ void add_to_dq(float* to, int rows) const {
    constexpr int kQueries = Roomy ? 32 : 16;
    constexpr int kShares = Tiling::kWarps * kQueries / kRows;
    const int row = warp_id() / kShares * kQueries;
    const int channel = warp_id() % kShares * (D / kShares);
    if (row >= rows) return;

    Accumulator<D / kShares, kQueries> dq;
    multiply<T, kKeys>(dq, columns_of(k_, channel), columns_of(ds_, row));
    float* own = to + static_cast<unsigned>((row + dq.column(0)) * D + channel + dq.row(0));
    const auto add = [&](int r, int c, float x) {
      atomicAdd(own + (dq.column_step(c) * D + dq.row_step(r)), x);
    };
    if (rows >= kRows) {
      dq.for_each(add);
    } else {
      dq.for_each([&](int r, int c, float x) {
        if (row + dq.column(c) < rows) add(r, c, x);  // guard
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
  typename Tiling::ScoreTile ds_{v_.end()};
  Accumulator<16, kColumns> dk_;
  Accumulator<16, kColumns> dv_;
};

template <class T, int D, bool Roomy, bool General>
__global__ void __launch_bounds__(BackwardTiling<D, Roomy, General>::kThreads)
    backward_kernel(const __grid_constant__ attncheck_call call,
                    const __grid_constant__ Sums sums) {
  constexpr int kKeys = BackwardTiling<D, Roomy, General>::kKeys;
  int index = static_cast<int>(blockIdx.x);
  const int block = next_digit(index, sums.blocks);
  const int kv_head = next_digit(index, call.kv_heads);
  const Sequence sequence(call, index, std::bool_constant<General>{});
  const int first = General ? sequence.first_seen_key() : 0;

  // Each thread refills just the chunks of K and V that it has stored, so no barrier is needed
  // between tiles.
  for (int key = first + block * kKeys; key < sequence.keys; key += sums.blocks * kKeys) {
    KeyTileGradients<T, D, Roomy, General>(call, sums, sequence, key)
        .run(index, kv_head, block % sums.slices);
  }
}

}  // namespace fa2
