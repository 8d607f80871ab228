// An independent witness of the fragment layouts. An emulator and a kernel that shared a misreading
// of the manual would agree with each other. Here every layout comes from NVIDIA's CuTe, which is
// known to work on hardware, and the products are checked against plain loops on the host.

#include <cstdio>
#include <cute/tensor.hpp>
#include <random>
#include <vector>

// Not anonymous: nvcc's host stubs could not tell that from CuTe's own.
namespace witness {

using namespace cute;

constexpr int kSize = 32;
using Square = Shape<Int<kSize>, Int<kSize>>;

/// C (m, n) = A (m, k) B (n, k). `Order` says whether k or the other index is contiguous.
template <class T, class Accumulator, class Mma, class LoadA, class LoadB, class Order>
__global__ void multiply(const T* a, const T* b, float* c) {
  __shared__ __align__(16) T shared_a[kSize * kSize];
  __shared__ __align__(16) T shared_b[kSize * kSize];
  constexpr int kPerCopy = 16 / sizeof(T);
  for (int i = kPerCopy * static_cast<int>(threadIdx.x); i < kSize * kSize; i += 32 * kPerCopy) {
    using Chunk = uint128_t;
    SM80_CP_ASYNC_CACHEGLOBAL<Chunk>::copy(*reinterpret_cast<const Chunk*>(a + i),
                                           *reinterpret_cast<Chunk*>(shared_a + i));
    SM80_CP_ASYNC_CACHEGLOBAL<Chunk>::copy(*reinterpret_cast<const Chunk*>(b + i),
                                           *reinterpret_cast<Chunk*>(shared_b + i));
  }
  cp_async_fence();
  cp_async_wait<0>();
  __syncthreads();

  const auto mma = make_tiled_mma(Mma{}, Layout<Shape<_1, _1, _1>>{}, Tile<_32, _16, _16>{});
  const auto own = mma.get_slice(threadIdx.x);
  const auto tile_a = make_tensor(make_smem_ptr(+shared_a), make_layout(Square{}, Order{}));
  const auto tile_b = make_tensor(make_smem_ptr(+shared_b), make_layout(Square{}, Order{}));
  auto own_c = own.partition_C(make_tensor(make_gmem_ptr(c), make_layout(Square{}, LayoutRight{})));
  auto fragment_a = own.partition_fragment_A(tile_a);
  auto fragment_b = own.partition_fragment_B(tile_b);
  auto fragment_c = make_tensor<Accumulator>(shape(own_c));

  const auto load = [](const auto& tiled, const auto& from, auto& to) {
    const auto slice = tiled.get_slice(threadIdx.x);
    auto view = slice.retile_D(to);
    copy(tiled, slice.partition_S(from), view);
  };
  load(make_tiled_copy_A(Copy_Atom<LoadA, T>{}, mma), tile_a, fragment_a);
  load(make_tiled_copy_B(Copy_Atom<LoadB, T>{}, mma), tile_b, fragment_b);
  clear(fragment_c);
  gemm(mma, fragment_a, fragment_b, fragment_c);
  for (int i = 0; i < size(own_c); ++i) own_c(i) = static_cast<float>(fragment_c(i));
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* device = nullptr;
  cudaMalloc(&device, values.size() * sizeof(T));
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T, class Accumulator, class Mma, class LoadA, class LoadB, class Order>
void check(const char* name) {
  // Small integers, so that every sum is exact in every type.
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  std::vector<T> a(std::size_t{kSize} * kSize);
  std::vector<T> b(a.size());
  std::vector<float> c(a.size(), NAN);
  for (T& x : a) x = T(static_cast<float>(random() % 15) - 7);
  for (T& x : b) x = T(static_cast<float>(random() % 15) - 7);

  float* device_c = upload(c);
  multiply<T, Accumulator, Mma, LoadA, LoadB, Order><<<1, 32>>>(upload(a), upload(b), device_c);
  cudaMemcpy(c.data(), device_c, c.size() * sizeof(float), cudaMemcpyDeviceToHost);

  const auto at = [](int i, int k) {
    return std::is_same_v<Order, LayoutRight> ? i * kSize + k : k * kSize + i;
  };
  int right = 0;
  for (int n = 0; n < kSize * kSize; ++n) {
    float sum = 0;
    for (int k = 0; k < kSize; ++k) sum += float(a[at(n / kSize, k)]) * float(b[at(n % kSize, k)]);
    right += int(sum == c[n]);
  }
  std::printf("%s: %d of %d\n", name, right, kSize * kSize);
}

}  // namespace witness

int main() {
  using namespace witness;
  using F16 = SM80_16x8x16_F32F16F16F32_TN;
  using BF16 = SM80_16x8x16_F32BF16BF16F32_TN;
  using Plain = UniversalCopy<tfloat32_t>;
  check<half_t, float, F16, SM75_U32x4_LDSM_N, SM75_U32x4_LDSM_N, LayoutRight>("f16 k16 x4");
  check<half_t, float, F16, SM75_U16x8_LDSM_T, SM75_U16x4_LDSM_T, LayoutLeft>("f16 k16 trans");
  check<bfloat16_t, float, BF16, SM75_U32x2_LDSM_N, SM75_U32x1_LDSM_N, LayoutRight>(
      "bf16 k16 x2 x1");
  check<half_t, float, SM80_16x8x8_F32F16F16F32_TN, SM75_U32x2_LDSM_N, SM75_U32x1_LDSM_N,
        LayoutRight>("f16 k8");
  check<half_t, half_t, SM80_16x8x16_F16F16F16F16_TN, SM75_U32x4_LDSM_N, SM75_U32x2_LDSM_N,
        LayoutRight>("f16 sums");
  check<tfloat32_t, float, SM80_16x8x8_F32TF32TF32F32_TN, Plain, Plain, LayoutRight>("tf32 k8");
  check<tfloat32_t, float, SM80_16x8x4_F32TF32TF32F32_TN, Plain, Plain, LayoutRight>("tf32 k4");
}
