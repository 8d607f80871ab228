// What FP8 needs beyond the 16-bit types. wgmma cannot transpose it, so the producer transposes V.
//
// Of each 16 keys, a thread's accumulator has 2t, 2t + 1, 2t + 8 and 2t + 9, but its part of a left
// operand is 4t to 4t + 3. P is packed as it lies, and the keys of V are put in the same order.
#pragma once

#include "pipeline.cuh"

namespace fa3 {

/// P is at most 1, and this moves it to the top of E4M3's range.
constexpr float kWeightGain = 256;

__device__ inline uint32_t pack_weights(float a, float b, float c, float d) {
  const auto pair = [](float low, float high) -> uint32_t {
    return __nv_cvt_float2_to_fp8x2({low * kWeightGain, high * kWeightGain}, __NV_SATFINITE,
                                    __NV_E4M3);
  };
  return pair(a, b) | pair(c, d) << 16;
}

/// As fa2::Rounded is for the 16-bit types, with 32 keys in a piece.
template <int kKeys>
struct Float8Weights {
  Quad pieces[1][kKeys / 32];

  Float8Weights() = default;
  __device__ explicit Float8Weights(fa2::Accumulator<16, kKeys>& p) {
    p.for_each([&](int r, int c, float x) {
      if (c % 4 != 0) return;
      pieces[0][c / 8].r[c / 4 % 2 * 2 + r] =
          pack_weights(x, p(r, c + 1), p(r, c + 2), p(r, c + 3));
    });
  }
};

/// Each warp of the warpgroup takes 32 keys. ldmatrix transposes pairs of channels, which a
/// permutation of bytes then takes apart.
__device__ inline void transpose(Tile<E4M3, 128, 128> from, Tile<E4M3, 128, 128> to) {
  const int lane = fa2::lane_id();
  const int first_key = fa2::warp_id() * 32;
  // The even channels alone would fill only half of the banks, so the later four rows take odd
  // ones.
  const uint32_t first = lane < 16 ? 0x6420 : 0x7531;
  const uint32_t second = first ^ 0x1111;
  const int own_channel = lane % 8 * 2 + (lane / 4 % 2 ^ lane / 8 % 2);
#pragma unroll 1
  for (int channel = 0; channel < 128; channel += 16) {
    const auto [r] = fa2::load_matrices<true>(fa2::Shared<>{from.at(first_key + lane, channel)});
    store_matrices(to.at(channel + own_channel, first_key + lane / 16 * 16),
                   {{__byte_perm(r[0], r[1], first), __byte_perm(r[0], r[1], second),
                     __byte_perm(r[2], r[3], first), __byte_perm(r[2], r[3], second)}});
  }
}

}  // namespace fa3
