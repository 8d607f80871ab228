// Attention sinks: one more score in every row of a head, which has no value.
#pragma once

#include "sequence.cuh"
#include "softmax.cuh"

namespace fa2 {

/// The sink comes after the keys. As the first maximum, a high one would push every weight towards
/// underflow before it is rounded.
template <int Rows, class Output>
__device__ inline void add_sink(OnlineSoftmax<Rows>& softmax, Output& o, float sink) {
  Accumulator<Rows, 16> s;
  s.for_each(
      [&](int, int c, float& x) { x = s.column(c) == 0 ? __fmul_rn(sink, kLog2e) : -INFINITY; });
  softmax.step(s, o);
}

/// dsink = -sum over the rows of exp(sink - LSE) delta. One warp takes a head, so the order of the
/// sum is fixed. `lse` is in base 2.
__global__ void dsinks_kernel(const __grid_constant__ attncheck_call call, const float* lse,
                              const float* delta) {
  const int head = static_cast<int>(blockIdx.x);
  const int rows = rows_per_head(call);
  const float sink = __fmul_rn(call.sinks[head], kLog2e);
  float sum = 0;
#pragma unroll 1
  for (int64_t first = int64_t{head} * rows; first < query_rows(call); first += call.heads * rows) {
#pragma unroll 1
    for (int64_t i = first + lane_id(); i < first + rows; i += 32) {
      // The cap is for the spare rows of a packed batch, where LSE is -inf and delta is 0.
      sum -= fast_exp2(fminf(sink - lse[i], 0)) * delta[i];
    }
  }
  sum = sum_over_lanes<32>(sum);
  if (lane_id() == 0) call.dsinks[head] = sum;
}

}  // namespace fa2
