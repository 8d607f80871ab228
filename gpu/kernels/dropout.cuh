// Dropout. Whether a weight is kept is a function of the seed and of its position alone, so both
// passes find the same mask, however they are tiled and split.
#pragma once

#include "sequence.cuh"

namespace fa2 {

/// One word of Philox4x32-7 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
/// 1, 2, 3"). Seven rounds are the fewest with which it passes BigCrush.
__device__ inline uint32_t philox(uint4 counter, uint64_t seed) {
  constexpr uint64_t kMultipliers[] = {0xd2511f53, 0xcd9e8d57};
  constexpr uint2 kKeySteps{0x9e3779b9, 0xbb67ae85};
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  uint2 key{low(seed), high(seed)};
#pragma unroll
  for (int round = 0; round < 7; ++round) {
    const uint64_t first = kMultipliers[0] * counter.x;
    const uint64_t second = kMultipliers[1] * counter.z;
    counter = {high(second) ^ counter.y ^ key.x, low(second), high(first) ^ counter.w ^ key.y,
               low(first)};
    key = {key.x + kKeySteps.x, key.y + kKeySteps.y};
  }
  return counter.x;
}

/// The factor of the weights that are kept. It is applied to float32 sums, so that a weight is
/// still at most 1 when it is rounded.
__device__ inline float dropout_gain(const attncheck_call& call) {
  return 1 / (1 - call.dropout_p);
}

/// Which of a thread's elements of a tile are dropped.
template <class Tile>
class DropoutMask {
  static constexpr int kElements = Tile::kOwnRows * Tile::kOwnColumns;
  static_assert(kElements <= 32);

 public:
  template <bool kTransposed>
  __device__ DropoutMask(const attncheck_call& call, const TilePlace<kTransposed>& place) {
    if (call.dropout_p == 0) return;
    const auto threshold = static_cast<uint32_t>(call.dropout_p * 0x1p32F);
#pragma unroll 1
    for (unsigned n = 0; n < kElements; ++n) {
      const auto [query, key] =
          place.template of<Tile>(n / Tile::kOwnColumns, n % Tile::kOwnColumns);
      const uint4 counter = make_uint4(key, query, place.head, place.b);
      if (philox(counter, call.dropout_seed) < threshold) dropped_ |= 1U << n;
    }
  }

  /// Zeroes the elements that are dropped, and multiplies the others by `gain`.
  __device__ void apply(Tile& tile, float gain = 1) const {
    tile.for_each([&](int r, int c, float& x) {
      x = (dropped_ >> (r * Tile::kOwnColumns + c) & 1) != 0 ? 0 : x * gain;
    });
  }

 private:
  uint32_t dropped_ = 0;
};

}  // namespace fa2
