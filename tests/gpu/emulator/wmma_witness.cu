// Products through NVIDIA's wmma interface, in each shape, type and order, against plain loops. The
// values are small integers, so every result is exact.

#include <cuda_bf16.h>
#include <mma.h>

#include <cstdio>

namespace {

namespace wmma = nvcuda::wmma;
using Row = wmma::row_major;
using Column = wmma::col_major;

constexpr int kStride = 48;  // more than any side
constexpr int kElements = kStride * 32;

__device__ int entry(int matrix, int i, int j) {
  return (i * 7 + j * (3 + matrix) + i * j + matrix) % 9 - 4;
}

template <class Order>
__device__ int place(int i, int j) {
  return std::is_same_v<Order, Row> ? i * kStride + j : j * kStride + i;
}

/// Counts the wrong elements, and after them the threads that got to the end.
template <int M, int N, int K, class Tag, class Stored, class Sum, class OrderA, class OrderB>
__global__ void multiply(int* wrong) {
  __shared__ __align__(32) Stored a[kElements];
  __shared__ __align__(32) Stored b[kElements];
  __shared__ __align__(32) Sum c[kElements];
  const int lane = static_cast<int>(threadIdx.x);
  for (int j = 0; j < 32; ++j) {
    a[place<OrderA>(lane, j)] = static_cast<float>(entry(0, lane, j));
    b[place<OrderB>(lane, j)] = static_cast<float>(entry(1, lane, j));
    c[place<Column>(lane, j)] = static_cast<float>(entry(2, lane, j));
  }
  __syncwarp();
  wmma::fragment<wmma::matrix_a, M, N, K, Tag, OrderA> left;
  wmma::fragment<wmma::matrix_b, M, N, K, Tag, OrderB> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
  wmma::load_matrix_sync(left, a, kStride);
  wmma::load_matrix_sync(right, b, kStride);
  wmma::load_matrix_sync(sum, c, kStride, wmma::mem_col_major);
  wmma::mma_sync(sum, left, right, sum);
  for (Sum& x : sum.x) x = x + x;
  __syncwarp();
  wmma::store_matrix_sync(c, sum, kStride, wmma::mem_row_major);
  __syncwarp();

  for (int j = 0; j < N && lane < M; ++j) {
    int expected = entry(2, lane, j);
    for (int k = 0; k < K; ++k) expected += entry(0, lane, k) * entry(1, k, j);
    if (static_cast<float>(c[place<Row>(lane, j)]) != static_cast<float>(2 * expected)) {
      atomicAdd(wrong, 1);
    }
  }
  atomicAdd(wrong + 1, 1);
}

template <int M, int N, int K, class Tag, class Stored, class Sum>
void try_orders(int* counts) {
  multiply<M, N, K, Tag, Stored, Sum, Row, Column><<<1, 32>>>(counts);
  multiply<M, N, K, Tag, Stored, Sum, Column, Row><<<1, 32>>>(counts);
}

template <class T, class Sum>
void try_shapes(int* counts) {
  try_orders<16, 16, 16, T, T, Sum>(counts);
  try_orders<32, 8, 16, T, T, Sum>(counts);
  try_orders<8, 32, 16, T, T, Sum>(counts);
}

}  // namespace

int main() {
  int* counts = nullptr;
  int found[2] = {};
  cudaMalloc(&counts, sizeof found);
  cudaMemset(counts, 0, sizeof found);
  try_shapes<half, float>(counts);
  try_shapes<half, half>(counts);
  try_shapes<__nv_bfloat16, float>(counts);
  try_orders<16, 16, 8, wmma::precision::tf32, float, float>(counts);
  cudaMemcpy(found, counts, sizeof found, cudaMemcpyDeviceToHost);
  std::printf("%d products, %d wrong elements\n", found[1] / 32, found[0]);
}
