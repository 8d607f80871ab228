// What a block of the forward pass has to do, and how it lays out its shared memory.
#pragma once

#include <algorithm>

#include "../sequence.cuh"
#include "float8.cuh"

namespace fa3 {

using fa2::ceil_div;

constexpr int kConsumers = 2;  // warpgroups, after that of the producer
constexpr int kConsumerRows = 64;
constexpr int kBlockRows = kConsumers * kConsumerRows;
constexpr int kThreads = (1 + kConsumers) * kWarpgroupThreads;
// Each thread starts with 168 registers, and the producer gives most of its own to the consumers.
constexpr int kProducerRegisters = 24;
constexpr int kConsumerRegisters = 240;

struct TensorMaps {
  CUtensorMap q, k, v, o;
};

template <class T, int D>
struct Tiling {
  static constexpr bool kIsFloat8 = std::is_same_v<T, E4M3>;
  static constexpr int kHeadSize = D;
  // A thread has half as many registers of O as O has channels, and FP8 keeps O twice. So that
  // leaves 256 channels to two blocks, and the other types take fewer keys at a time.
  static constexpr int kChannels = kIsFloat8 ? 128 : D;
  static constexpr int kKeys = kChannels > 128 ? 64 : 128;

  using Input = T;
  using Output = std::conditional_t<kIsFloat8, nv_bfloat16, T>;
  using QueryTile = Tile<T, kConsumerRows, D>;
  using OutputTile = Tile<Output, kConsumerRows, kChannels>;
  using Keys = Pipeline<Tile<T, kKeys, D>>;
  using Values = Pipeline<Tile<T, kKeys, kChannels>>;

  // Each consumer's O leaves through the place of its Q.
  static constexpr int kOwnBytes = std::max(QueryTile::kBytes, OutputTile::kBytes);
  static constexpr int kTileBytes =
      kConsumers * kOwnBytes + Keys::kBytes + (kIsFloat8 ? 2 : 1) * Values::kBytes;
  static constexpr int kSharedBytes = kTileBytes + 3 * Keys::kBarrierBytes + kConsumers * 8;

  uint32_t base;
  Keys k{base + kConsumers * kOwnBytes, base + kTileBytes};
  Values v{k.tiles + Keys::kBytes, k.barriers + Keys::kBarrierBytes};
  Values v_as_loaded{v.tiles + Values::kBytes, v.barriers + Keys::kBarrierBytes};  // in FP8

  [[nodiscard]] __device__ QueryTile q(int consumer) const { return {base + consumer * kOwnBytes}; }
  [[nodiscard]] __device__ OutputTile o(int consumer) const { return {q(consumer).address}; }
  [[nodiscard]] __device__ Mbarrier q_full(int consumer) const {
    return {v_as_loaded.barriers + Keys::kBarrierBytes + consumer * 8};
  }

  __device__ void initialise_barriers() const {
    for (int consumer = 0; consumer < kConsumers; ++consumer) {
      q_full(consumer).template initialise<1>();
    }
    k.template initialise<kConsumers>();
    v.template initialise<kConsumers>();
    if constexpr (kIsFloat8) v_as_loaded.template initialise<1>();
  }
};

template <class Tiling>
struct Work {
  static constexpr int kSlices = Tiling::kHeadSize / Tiling::kChannels;

  int first_channel;
  int first_row;
  int head;
  int b;
  int kv_head;
  fa2::Sequence sequence;
  int tiles;  // of keys

  // Under a causal mask the last rows have the most work, so they go first.
  __device__ Work(const attncheck_call& call, int index)
      : first_channel(fa2::next_digit(index, kSlices) * Tiling::kChannels),
        first_row((ceil_div(call.queries, kBlockRows) - 1 -
                   fa2::next_digit(index, ceil_div(call.queries, kBlockRows))) *
                  kBlockRows),
        head(fa2::next_digit(index, call.heads)),
        b(index),
        kv_head(head / (call.heads / call.kv_heads)),
        sequence(call, b) {
    const fa2::Range rows{first_row, min(first_row + kBlockRows, call.queries)};
    tiles = ceil_div(max(sequence.keys_seen_by(rows).end, 0), Tiling::kKeys);
  }

  [[nodiscard]] __device__ int first_row_of(int consumer) const {
    return first_row + consumer * kConsumerRows;
  }
};

}  // namespace fa3
