// Online softmax over a warp's rows: Algorithm 1 of the FlashAttention-2 paper, in base 2.
#pragma once

#include "fragments.cuh"

namespace fa2 {

/// What to subtract from a row's scores. A row that has seen no key yet would give -inf - -inf.
__device__ inline float shift_for(float max) {
  return max == -INFINITY ? 0.0F : max;
}

/// 1 / l, so that a row with no key gives 0.
__device__ inline float normaliser(float sum) {
  return sum == 0 ? 0.0F : 1 / sum;
}

template <int Rows>
struct OnlineSoftmax {
  static constexpr int kOwnRows = Rows / 8;

  float m[kOwnRows];
  float l[kOwnRows];  // this thread's share, until finish()

  __device__ OnlineSoftmax() {
#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) {
      m[r] = -INFINITY;  // a finite start would sit above very negative scores
      l[r] = 0;
    }
  }

  /// Turns a tile of scores into weights that are not yet divided by l, and brings l and the
  /// output so far to the new maximum.
  template <class Scores, class Output>
  __device__ void step(Scores& s, Output& o) {
    float top[kOwnRows];
    float rescale[kOwnRows];
#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) top[r] = m[r];
    s.for_each([&](int r, int, float x) { top[r] = fmaxf(top[r], x); });

#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) {
      const float old = m[r];
      m[r] = max_over_lanes<4>(top[r]);
      top[r] = shift_for(m[r]);
      rescale[r] = fast_exp2(old - top[r]);
      l[r] *= rescale[r];
    }
    o.for_each([&](int r, int, float& x) { x *= rescale[r]; });
    s.for_each([&](int r, int, float& x) {
      x = fast_exp2(x - top[r]);
      l[r] += x;
    });
  }

  __device__ void finish() {
#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) l[r] = sum_over_lanes<4>(l[r]);
  }

  struct Row {
    int row;
    float m;
    float l;
  };

  /// The four lanes that hold the same rows take one each. Some get a row past the last.
  [[nodiscard]] __device__ Row share() const {
    static_assert(kOwnRows <= 4);
    Row own{lane_id() % 4 * 8 + lane_id() / 4, m[0], l[0]};
#pragma unroll
    for (int r = 1; r < kOwnRows; ++r) {
      if (lane_id() % 4 == r) own = {own.row, m[r], l[r]};
    }
    return own;
  }
};

}  // namespace fa2
