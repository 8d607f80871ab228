// A first attention kernel: float32, forward only, a thread for each query.
//
//     attncheck run --kernel examples/cuda/beginner.cu

#include <cmath>

constexpr int kHeadSize = 64;
constexpr int kTile = 32;

__device__ float dot(const float* a, const float* b) {
  float sum = 0;
  for (int d = 0; d < kHeadSize; ++d) sum += a[d] * b[d];
  return sum;
}

/// Tensors are (batch * heads, length, kHeadSize), and the length is a multiple of kTile.
__global__ void attention(const float* q, const float* k, const float* v, float* o, int length) {
  __shared__ float k_tile[kTile][kHeadSize];
  __shared__ float v_tile[kTile][kHeadSize];
  const size_t head = size_t{blockIdx.y} * length * kHeadSize;
  const size_t row = head + size_t{blockIdx.x * kTile + threadIdx.x} * kHeadSize;

  float query[kHeadSize];
  float output[kHeadSize] = {};
  for (int d = 0; d < kHeadSize; ++d) query[d] = q[row + d];
  float max = -INFINITY;
  float sum = 0;

  for (int first = 0; first < length; first += kTile) {
    for (int d = 0; d < kHeadSize; ++d) {
      k_tile[threadIdx.x][d] = k[head + (first + threadIdx.x) * kHeadSize + d];
      v_tile[threadIdx.x][d] = v[head + (first + threadIdx.x) * kHeadSize + d];
    }
    __syncthreads();
    for (int j = 0; j < kTile; ++j) {
      const float score = dot(query, k_tile[j]) / sqrtf(kHeadSize);
      const float new_max = fmaxf(max, score);
      const float rescale = expf(max - new_max);
      const float weight = expf(score - new_max);
      for (int d = 0; d < kHeadSize; ++d) output[d] = output[d] * rescale + weight * v_tile[j][d];
      sum = sum * rescale + weight;
      max = new_max;
    }
    __syncthreads();
  }
  for (int d = 0; d < kHeadSize; ++d) o[row + d] = output[d] / sum;
}

// The glue.
#include "attncheck.h"

const attncheck_declaration* attncheck_declare() {
  static attncheck_declaration d{sizeof d,    "beginner",     ATTNCHECK_FP32,
                                 {kHeadSize}, ATTNCHECK_BHSD, ATTNCHECK_NO_MASK};
  d.query_multiple = kTile;
  return &d;
}

int attncheck_forward(const attncheck_call* c) {
  attention<<<dim3(c->queries / kTile, c->batch * c->heads), kTile>>>(
      static_cast<float*>(c->q.data), static_cast<float*>(c->k.data),
      static_cast<float*>(c->v.data), static_cast<float*>(c->o.data), c->queries);
  return 0;
}
