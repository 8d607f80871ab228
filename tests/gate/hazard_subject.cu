// A right float32 kernel with a block for each query, and a fault that the environment variable
// QUIRK chooses. Most leave the numbers right. The tests find each line by its comment.

#include <cstdlib>
#include <string_view>

#include "attncheck.h"

namespace {

constexpr int kHeadSize = 32;
constexpr int kThreads = 64;
constexpr int kWarp = 32;

enum class Quirk : std::uint8_t {
  none,
  reuse,
  split_barrier,
  skipped_barrier,
  max_of_garbage,
  masked_garbage,
  shared_counter
};

__device__ float* row_of(const attncheck_tensor& t, unsigned row) {
  return static_cast<float*>(t.data) + blockIdx.z * t.batch_stride + blockIdx.y * t.head_stride +
         row * t.row_stride;
}

__device__ __noinline__ float score(const attncheck_call& call, unsigned key) {
  float sum = 0;
  for (int d = 0; d < kHeadSize; ++d) sum += row_of(call.q, blockIdx.x)[d] * row_of(call.k, key)[d];
  return sum * call.scale;
}

/// nvcc would merge two calls of __syncthreads in the arms of a branch.
__device__ __noinline__ void wait_elsewhere() {
  __syncthreads();  // elsewhere
}

/// Takes at most kThreads keys.
__global__ void attend(const __grid_constant__ attncheck_call call, Quirk quirk) {
  __shared__ float scores[kThreads];
  const int t = static_cast<int>(threadIdx.x);
  if (t < call.keys) scores[t] = score(call, t);
  if (quirk == Quirk::split_barrier && t >= kWarp) {
    wait_elsewhere();
  } else {
    __syncthreads();  // first barrier
  }

  const bool reads_all = quirk == Quirk::max_of_garbage || quirk == Quirk::masked_garbage;
  const int counted = quirk == Quirk::max_of_garbage ? kThreads : call.keys;
  float m = -INFINITY;
  for (int j = 0; j < (reads_all ? kThreads : call.keys); ++j) {
    const float s = static_cast<volatile float*>(scores)[j];  // maximum
    m = fmaxf(m, j < counted ? s : -INFINITY);
  }
  float l = 0;
  float o = 0;
  for (int j = 0; j < call.keys; ++j) {
    const float weight = expf(scores[j] - m);
    l += weight;
    o += weight * row_of(call.v, j)[t % kHeadSize];
  }
  if (quirk == Quirk::reuse && t == kThreads - 1) scores[0] += 0 * o;                  // reuse
  if (quirk == Quirk::skipped_barrier && t >= kWarp) __syncthreads();                  // skipped
  if (t < kHeadSize) row_of(call.o, blockIdx.x)[t] = o / l;                            // output
  if (quirk == Quirk::shared_counter && t == 0) ++*static_cast<int*>(call.workspace);  // count
}

__global__ void touch(float* at) {
  *at = 1;  // touch
}

__global__ void take_turns(int* semaphore) {
  while (atomicAdd(semaphore, 0) != static_cast<int>(blockIdx.x)) {  // semaphore
  }
  atomicAdd(semaphore, 1);
}

bool is(std::string_view name) {
  const char* chosen = std::getenv("QUIRK");
  return chosen != nullptr && name == chosen;
}

Quirk chosen_quirk() {
  int n = 0;
  for (const char* name : {"", "reuse", "split-barrier", "skipped-barrier", "max-of-garbage",
                           "masked-garbage", "shared-counter"}) {
    if (is(name)) return static_cast<Quirk>(n);
    ++n;
  }
  return Quirk::none;
}

/// Keeps 96 values in registers, which 1,024 threads cannot.
__global__ void hoard(volatile float* at, int count) {
  float kept[96];
  for (int n = 0; n < count; ++n) {
#pragma unroll
    for (float& x : kept) x = *at;
#pragma unroll
    for (const float x : kept) *at = x;
  }
}

void misbehave(const attncheck_call& call) {
  auto* workspace = static_cast<float*>(call.workspace);
  if (is("freed")) {
    float* gone = nullptr;
    cudaMalloc(&gone, sizeof(float));
    cudaFree(gone);
    touch<<<1, 1>>>(gone);
  }
  if (is("misaligned")) {
    touch<<<1, 1>>>(reinterpret_cast<float*>(static_cast<char*>(call.workspace) + 2));
  }
  if (is("zeroed-semaphore")) cudaMemset(workspace, 0, sizeof(int));
  if (is("zeroed-semaphore") || is("semaphore")) {
    take_turns<<<5, 1>>>(static_cast<int*>(call.workspace));
  }
  if (is("512-hoarders")) hoard<<<1, 512>>>(workspace, 0);
  if (is("1024-hoarders")) hoard<<<1, 1024>>>(workspace, 0);
  constexpr int kBytes = 120 << 10;
  if (is("opts-in")) {
    cudaFuncSetAttribute(touch, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
  }
  if (is("opts-in") || is("does-not-opt-in")) touch<<<1, 1, kBytes>>>(workspace);
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kDeclaration{sizeof kDeclaration, "hazards",
                                                  ATTNCHECK_FP32,      {kHeadSize},
                                                  ATTNCHECK_BSHD,      ATTNCHECK_NO_MASK};
  return &kDeclaration;
}

size_t attncheck_workspace_bytes(const attncheck_call* /*call*/, int /*backward*/) {
  return 8;
}

int attncheck_forward(const attncheck_call* call) {
  attend<<<dim3(call->queries, call->heads, call->batch), kThreads>>>(*call, chosen_quirk());
  misbehave(*call);
  return 0;
}
