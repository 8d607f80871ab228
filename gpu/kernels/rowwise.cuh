// The small kernels around the two main ones. Each gives a warp one row of Q.
#pragma once

#include "backward.cuh"
#include "forward.cuh"

namespace fa2 {

constexpr int kRowwiseWarps = 4;

struct QueryRow {
  int64_t index;  // among query_rows()
  int64_t row;
  int64_t head;
  int64_t entry;
  bool exists;
  bool spare;  // after the last sequence of a packed batch

  __device__ explicit QueryRow(const attncheck_call& call)
      : index(int64_t{blockIdx.x} * kRowwiseWarps + warp_id()),
        row(index % rows_per_head(call)),
        head(index / rows_per_head(call) % call.heads),
        entry(index / rows_per_head(call) / call.heads),
        exists(index < query_rows(call)),
        spare(call.cu_seqlens_q && row >= call.cu_seqlens_q[call.batch]) {}

  template <class T>
  [[nodiscard]] __device__ T* in(const attncheck_tensor& t) const {
    return static_cast<T*>(t.data) + entry * t.batch_stride + head * t.head_stride +
           row * t.row_stride;
  }
};

/// O and LSE from the states of the splits.
template <class T>
__global__ void merge_kernel(const __grid_constant__ attncheck_call call, const Partials partials) {
  const QueryRow at(call);
  if (!at.exists || at.spare) return;
  const auto state = [&](int split) { return split * query_rows(call) + at.index; };

  float m = -INFINITY;
  for (int s = lane_id(); s < partials.splits; s += 32) m = fmaxf(m, partials.ml[state(s)].x);
  m = max_over_lanes<32>(m);
  const auto rescale = [&](int split) {
    return fast_exp2(partials.ml[state(split)].x - shift_for(m));
  };

  float l = 0;
  for (int s = lane_id(); s < partials.splits; s += 32) l += rescale(s) * partials.ml[state(s)].y;
  l = sum_over_lanes<32>(l);
  if (lane_id() == 0) call.lse[at.index] = log_sum_exp(m, l);

  for (int d = lane_id(); d < call.head_size; d += 32) {
    float u = 0;
    for (int s = 0; s < partials.splits; ++s) {
      u += rescale(s) * partials.u[state(s) * call.head_size + d];
    }
    at.in<T>(call.o)[d] = static_cast<T>(u * normaliser(l));
  }
}

/// delta = rowsum(dO * O), LSE in base 2, and zeros for the sums of dQ.
template <class T>
__global__ void prepare_kernel(const __grid_constant__ attncheck_call call, const Sums sums) {
  const QueryRow at(call);
  if (!at.exists) return;
  float delta = 0;
  for (int d = lane_id(); d < sums.width; d += 32) {
    if (d < call.head_size && !at.spare) {
      delta += static_cast<float>(at.in<T>(call.d_o)[d]) * static_cast<float>(at.in<T>(call.o)[d]);
    }
    for (int s = 0; s < sums.slices; ++s) sums.dq_row(call, s, at.index)[d] = 0;
  }
  delta = sum_over_lanes<32>(delta);
  if (lane_id() == 0) sums.stats[at.index] = {call.lse[at.index] * kLog2e, delta};
}

/// Adds the slices of dQ in a fixed order, scales it and rounds it.
template <class T>
__global__ void finish_dq_kernel(const __grid_constant__ attncheck_call call, const Sums sums) {
  const QueryRow at(call);
  if (!at.exists) return;
  for (int d = lane_id(); d < call.head_size; d += 32) {
    float dq = 0;
    for (int s = 0; s < sums.slices; ++s) dq += sums.dq_row(call, s, at.index)[d];
    at.in<T>(call.dq)[d] = static_cast<T>(dq * call.scale);
  }
}

/// No other block owns the rows after a packed batch's last sequence. A block takes a head.
__global__ void clear_spare_rows_kernel(attncheck_tensor tensor, float* lse, const int* used,
                                        int rows, int head_size) {
  const int64_t head = blockIdx.x;
  for (int row = *used + warp_id(); row < rows; row += kRowwiseWarps) {
    auto* to =
        static_cast<uint16_t*>(tensor.data) + head * tensor.head_stride + row * tensor.row_stride;
    for (int d = lane_id(); d < head_size; d += 32) to[d] = 0;
    if (lse && lane_id() == 0) lse[head * rows + row] = -INFINITY;
  }
}

}  // namespace fa2
