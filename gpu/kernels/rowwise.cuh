// The small kernels around the two main ones. Each gives four lanes one row of Q.
#pragma once

#include "backward.cuh"
#include "forward.cuh"

namespace fa2 {

constexpr int kRowwiseThreads = 128;
constexpr int kRowLanes = 4;
constexpr int kRowwiseRows = kRowwiseThreads / kRowLanes;

/// A call with 2^31 rows or more is refused, so that these divisions can be of 32 bits.
struct QueryRow {
  unsigned index = blockIdx.x * kRowwiseRows + threadIdx.x / kRowLanes;  // among query_rows()
  int lane = static_cast<int>(threadIdx.x % kRowLanes);
  unsigned members = 0xfU << (lane_id() - lane);  // the lanes of this row
  unsigned row;
  unsigned head;
  unsigned entry;
  bool exists;
  bool spare;  // after the last sequence of a packed batch

  __device__ explicit QueryRow(const attncheck_call& call)
      : row(index % rows_per_head(call)),
        head(index / rows_per_head(call) % call.heads),
        entry(index / rows_per_head(call) / call.heads),
        exists(index < query_rows(call)),  // guard
        spare(call.cu_seqlens_q && static_cast<int>(row) >= call.cu_seqlens_q[call.batch]) {}

  template <class T>
  [[nodiscard]] __device__ T* in(const attncheck_tensor& t) const {
    return static_cast<T*>(t.data) + entry * t.batch_stride + head * t.head_stride +
           row * t.row_stride;
  }
};

__device__ inline float4& quad_at(void* at) {
  return *static_cast<float4*>(at);
}

/// sum += weight * x
__device__ inline void add_scaled(float4& sum, float weight, const float4& x) {
  sum = {fmaf(weight, x.x, sum.x), fmaf(weight, x.y, sum.y), fmaf(weight, x.z, sum.z),
         fmaf(weight, x.w, sum.w)};
}

template <class T>
__device__ inline void store_scaled(T* to, const float4& x, float scale) {
  *reinterpret_cast<uint2*>(to) = {pack<T>(x.x * scale, x.y * scale),
                                   pack<T>(x.z * scale, x.w * scale)};
}

/// O and LSE from the states of the splits.
template <class T, int D>
__global__ void merge_kernel(const __grid_constant__ attncheck_call call, const Partials partials) {
  const QueryRow at(call);
  if (!at.exists || at.spare) return;
  const int64_t rows = query_rows(call);
  const float2* ml = partials.ml + at.index;

  float m = -INFINITY;
#pragma unroll 1
  for (int s = at.lane; s < partials.splits; s += kRowLanes) m = fmaxf(m, ml[s * rows].x);
  m = max_over_lanes<kRowLanes>(m, at.members);

  constexpr int kStep = 4 * kRowLanes;
  float* from = partials.u + int64_t{at.index} * D + 4 * at.lane;
  float l = 0;
  float4 u[D / kStep] = {};
#pragma unroll 1
  for (int s = 0; s < partials.splits; ++s, ml += rows, from += rows * D) {
    const float2 state = *ml;
    if (state.y == 0) continue;  // it saw no key
    const float rescale = fast_exp2(state.x - m);
    l += rescale * state.y;
#pragma unroll
    for (int n = 0; n < D / kStep; ++n) add_scaled(u[n], rescale, quad_at(from + n * kStep));
  }
  if (at.lane == 0) call.lse[at.index] = log_sum_exp(m, l);
  const float inverse = normaliser(l);
  T* to = at.in<T>(call.o);
#pragma unroll
  for (int n = 0; n < D / kStep; ++n) {
    const int d = 4 * at.lane + n * kStep;
    if (d < call.value_size) store_scaled(to + d, u[n], inverse);  // guard
  }
}

/// delta = rowsum(dO * O), LSE in base 2, and zeros for the sums of dQ.
template <class T>
__global__ void prepare_kernel(const __grid_constant__ attncheck_call call, const Sums sums) {
  struct alignas(16) Chunk {
    T values[8];
  };
  const QueryRow at(call);
  if (!at.exists) return;
  const T* d_o = at.in<T>(call.d_o);
  const T* o = at.in<T>(call.o);
  const int channels = at.spare ? 0 : call.value_size;
  float delta = 0;
#pragma unroll 1
  for (int d = 8 * at.lane; d < channels; d += 8 * kRowLanes) {  // guard
    const Chunk a = *reinterpret_cast<const Chunk*>(d_o + d);
    const Chunk b = *reinterpret_cast<const Chunk*>(o + d);
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      delta += static_cast<float>(a.values[n]) * static_cast<float>(b.values[n]);
    }
  }
  delta = sum_over_lanes<kRowLanes>(delta, at.members);
  if (at.lane == 0) {
    sums.stats[at.index] = call.lse[at.index] * kLog2e;
    sums.stats[query_rows(call) + at.index] = delta;
  }
#pragma unroll 1
  for (int s = 0; s < sums.slices; ++s) {
    float* row = sums.dq_row(call, s, at.index);
#pragma unroll 1
    for (int d = 4 * at.lane; d < sums.width; d += 4 * kRowLanes) quad_at(row + d) = {};  // guard
  }
}

/// Adds the slices of dQ in a fixed order, scales it and rounds it.
template <class T>
__global__ void finish_dq_kernel(const __grid_constant__ attncheck_call call, const Sums sums) {
  const QueryRow at(call);
  if (!at.exists) return;
  float* first = sums.dq_row(call, 0, at.index);
  T* to = at.in<T>(call.dq);
#pragma unroll 1
  for (int d = 4 * at.lane; d < call.head_size; d += 4 * kRowLanes) {  // guard
    float4 dq = quad_at(first + d);
#pragma unroll 1
    for (int s = 1; s < sums.slices; ++s) {
      add_scaled(dq, 1, quad_at(sums.dq_row(call, s, at.index) + d));
    }
    store_scaled(to + d, dq, call.scale);
  }
}

/// No other block owns the rows after a packed batch's last sequence. A block takes a head.
__global__ void clear_spare_rows_kernel(attncheck_tensor tensor, float* lse, const int* used,
                                        int rows, int head_size) {
  const int64_t head = blockIdx.x;
  for (int row = *used + warp_id(); row < rows; row += kRowwiseThreads / 32) {
    auto* to =
        static_cast<uint16_t*>(tensor.data) + head * tensor.head_stride + row * tensor.row_stride;
    for (int d = lane_id(); d < head_size; d += 32) to[d] = 0;
    if (lse && lane_id() == 0) lse[head * rows + row] = -INFINITY;
  }
}

/// Zeroes the rows of dK or dV that a general backward kernel passes over: those before every
/// window, and those after the used length. A block takes a KV head of a sequence.
__global__ void clear_unused_keys_kernel(const __grid_constant__ attncheck_call call,
                                         attncheck_tensor gradient, int channels) {
  int b = static_cast<int>(blockIdx.x);
  const int kv_head = next_digit(b, call.kv_heads);
  const Sequence used(call, b, std::true_type{});
  const auto all = Sequence(call, b).key_side<uint16_t>(call, gradient, kv_head);
  for (const Range& keys : {Range{0, used.first_seen_key()}, Range{used.keys, all.rows}}) {
#pragma unroll 1
    for (int key = keys.begin + warp_id(); key < keys.end; key += kRowwiseThreads / 32) {
#pragma unroll 1
      for (int d = lane_id(); d < channels; d += 32) *all.at(key, d) = 0;
    }
  }
}

}  // namespace fa2
