// A float32 forward kernel with two deliberate faults, which docs/tutorial.md finds and fixes.
//
//     attncheck run --kernel examples/cuda/tutorial.cu

#include <cmath>

constexpr int kHeadSize = 64;
constexpr int kTile = 64;

__device__ float dot(const float* a, const float* b) {
  float sum = 0;
  for (int d = 0; d < kHeadSize; ++d) sum += a[d] * b[d];
  return sum;
}

/// Copies a row of a matrix that has `rows` rows. A row past the end reads as zeros.
__device__ void load_row(float* to, const float* matrix, int row, int rows) {
  for (int d = 0; d < kHeadSize; ++d) to[d] = row < rows ? matrix[row * kHeadSize + d] : 0;
}

/// Tensors are (batch * heads, length, kHeadSize). A block takes kTile queries, one to a thread.
__global__ void attention(const float* q, const float* k, const float* v, float* o, int queries,
                          int keys) {
  __shared__ float k_tile[kTile][kHeadSize];
  __shared__ float v_tile[kTile][kHeadSize];
  const size_t query_head = size_t{blockIdx.y} * queries * kHeadSize;
  const size_t key_head = size_t{blockIdx.y} * keys * kHeadSize;
  const int thread = static_cast<int>(threadIdx.x);
  const int row = static_cast<int>(blockIdx.x) * kTile + thread;

  float query[kHeadSize];
  load_row(query, q + query_head, row, queries);
  float output[kHeadSize] = {};
  float max = -INFINITY;
  float sum = 0;

  for (int first = 0; first < keys; first += kTile) {
    load_row(k_tile[thread], k + key_head, first + thread, keys);
    load_row(v_tile[thread], v + key_head, first + thread, keys);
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
  }
  if (row >= queries) return;
  for (int d = 0; d < kHeadSize; ++d) o[query_head + row * kHeadSize + d] = output[d] / sum;
}

// The glue.
#include "attncheck.h"

const attncheck_declaration* attncheck_declare() {
  static attncheck_declaration d{sizeof d,    "tutorial",     ATTNCHECK_FP32,
                                 {kHeadSize}, ATTNCHECK_BHSD, ATTNCHECK_NO_MASK};
  d.features = ATTNCHECK_UNEQUAL_LENGTHS;
  return &d;
}

int attncheck_forward(const attncheck_call* c) {
  attention<<<dim3((c->queries + kTile - 1) / kTile, c->batch * c->heads), kTile>>>(
      static_cast<float*>(c->q.data), static_cast<float*>(c->k.data),
      static_cast<float*>(c->v.data), static_cast<float*>(c->o.data), c->queries, c->keys);
  return 0;
}
