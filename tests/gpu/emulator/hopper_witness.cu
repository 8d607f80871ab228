// As witness.cu, for Hopper. Threads lay A out as CuTe says, TMA brings B by a map that CuTe makes,
// and CuTe builds the descriptors of both. So a swizzle that is wrong in one place does not cancel.

#include <cstdio>
#include <cute/tensor.hpp>
#include <random>
#include <vector>

extern "C" bool ptxemu_select(const char* architecture);

namespace witness {

using namespace cute;

constexpr int kRows = 64;
constexpr int kColumns = 128;  // two swizzles wide when transposed, so both offsets count
constexpr int kDepth = 128;

template <class T, class LayoutA, class LayoutB, class Mma, class Tma, class GlobalA>
__global__ void multiply(GlobalA a, const __grid_constant__ Tma tma, float* c) {
  extern __shared__ __align__(1024) char bytes[];
  auto* const first = reinterpret_cast<T*>(bytes);
  auto& barrier = *reinterpret_cast<uint64_t*>(first + cosize(LayoutA{}) + cosize(LayoutB{}));
  auto tile_a = make_tensor(make_smem_ptr(first), LayoutA{});
  auto tile_b = make_tensor(make_smem_ptr(first + cosize(LayoutA{})), LayoutB{});
  if (threadIdx.x == 0) {
    initialize_barrier(barrier, 1);
    set_barrier_transaction_bytes(barrier, size(tile_b) * sizeof(T));
    const auto own = tma.get_slice(0);
    copy(tma.with(barrier),
         own.partition_S(tma.get_tma_tensor(Shape<Int<kColumns>, Int<kDepth>>{})),
         own.partition_D(tile_b));
  }
  for (int n = static_cast<int>(threadIdx.x); n < size(tile_a); n += 128) tile_a(n) = a(n);
  tma_store_fence();
  __syncthreads();
  wait_barrier(barrier, 0);

  const auto mma = make_tiled_mma(Mma{});
  const auto own = mma.get_slice(threadIdx.x);
  auto own_c =
      own.partition_C(make_tensor(make_gmem_ptr(c), Layout<Shape<Int<kRows>, Int<kColumns>>>{}));
  auto sums = own.make_fragment_C(own_c);
  auto fragment_a = own.make_fragment_A(own.partition_A(tile_a));
  if constexpr (!std::is_base_of_v<GMMA::DescriptorIterator, typename decltype(mma)::FrgTypeA>) {
    copy(own.partition_A(a), fragment_a);
    warpgroup_fence_operand(fragment_a);
  }
  clear(sums);
  warpgroup_fence_operand(sums);
  warpgroup_arrive();
  gemm(mma, fragment_a, own.make_fragment_B(own.partition_B(tile_b)), sums);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(sums);
  for (int n = 0; n < size(own_c); ++n) own_c(n) = static_cast<float>(sums(n));
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* device = nullptr;
  cudaMalloc(&device, values.size() * sizeof(T));
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

/// `Order` says whether k or the other index is contiguous.
template <class T, class Mma, class Atom, class Order>
void check(const char* name) {
  // Small integers, so that every sum is exact in every type.
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  const auto of_a = make_layout(Shape<Int<kRows>, Int<kDepth>>{}, Order{});
  const auto of_b = make_layout(Shape<Int<kColumns>, Int<kDepth>>{}, Order{});
  std::vector<T> a(size(of_a));
  std::vector<T> b(size(of_b));
  std::vector<float> c(std::size_t{kRows} * kColumns, NAN);
  for (T& x : a) x = T(static_cast<float>(random() % 7) - 3);
  for (T& x : b) x = T(static_cast<float>(random() % 7) - 3);

  const auto tile_a = tile_to_shape(Atom{}, shape(of_a));
  const auto tile_b = tile_to_shape(Atom{}, shape(of_b));
  const auto global_a = make_tensor(make_gmem_ptr(upload(a)), of_a);
  const auto tma =
      make_tma_copy(SM90_TMA_LOAD{}, make_tensor(make_gmem_ptr(upload(b)), of_b), tile_b);
  const auto kernel =
      multiply<T, remove_cvref_t<decltype(tile_a)>, remove_cvref_t<decltype(tile_b)>, Mma,
               remove_cvref_t<decltype(tma)>, remove_cvref_t<decltype(global_a)>>;
  const auto bytes = static_cast<int>((a.size() + b.size()) * sizeof(T) + sizeof(uint64_t));
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  float* device_c = upload(c);
  kernel<<<1, 128, bytes>>>(global_a, tma, device_c);
  cudaMemcpy(c.data(), device_c, c.size() * sizeof(float), cudaMemcpyDeviceToHost);

  int right = 0;
  for (int n = 0; n < kRows * kColumns; ++n) {
    float sum = 0;
    for (int k = 0; k < kDepth; ++k) {
      sum += float(a[of_a(n % kRows, k)]) * float(b[of_b(n / kRows, k)]);
    }
    right += int(sum == c[n]);
  }
  std::printf("%s: %d of %d\n", name, right, kRows * kColumns);
}

}  // namespace witness

int main() {
  if (!ptxemu_select("sm_90a")) return 1;
  using namespace witness;
  using namespace cute::GMMA;
  using ByK = SM90_64x128x16_F32F16F16_SS<Major::K, Major::K>;
  using ByMn = SM90_64x128x16_F32F16F16_SS<Major::MN, Major::MN>;
  check<half_t, ByK, Layout_K_INTER_Atom<half_t>, LayoutRight>("K-major");
  check<half_t, ByK, Layout_K_SW32_Atom<half_t>, LayoutRight>("K-major, swizzle 32");
  check<half_t, ByK, Layout_K_SW64_Atom<half_t>, LayoutRight>("K-major, swizzle 64");
  check<half_t, ByK, Layout_K_SW128_Atom<half_t>, LayoutRight>("K-major, swizzle 128");
  check<half_t, ByMn, Layout_MN_INTER_Atom<half_t>, LayoutLeft>("MN-major");
  check<half_t, ByMn, Layout_MN_SW32_Atom<half_t>, LayoutLeft>("MN-major, swizzle 32");
  check<half_t, ByMn, Layout_MN_SW64_Atom<half_t>, LayoutLeft>("MN-major, swizzle 64");
  check<half_t, ByMn, Layout_MN_SW128_Atom<half_t>, LayoutLeft>("MN-major, swizzle 128");
  check<half_t, SM90_64x128x16_F16F16F16_RS<Major::K, Major::K>, Layout_K_SW128_Atom<half_t>,
        LayoutRight>("A in registers, f16 sums");
  check<float_e4m3_t, SM90_64x128x32_F32E4M3E4M3_RS_TN<>, Layout_K_SW128_Atom<float_e4m3_t>,
        LayoutRight>("A in registers, e4m3");
  check<tfloat32_t, SM90_64x128x8_F32TF32TF32_RS_TN<>, Layout_K_SW128_Atom<tfloat32_t>,
        LayoutRight>("A in registers, tf32");
}
