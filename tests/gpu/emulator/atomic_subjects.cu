// Kernels whose threads all update x[0], for the sanitizer to see as nvcc compiles them.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace {

__device__ unsigned thread_number() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

/// Returns the value that `update` was applied to.
template <class Word, class Update>
__device__ Word swap_loop(Word* at, Word first, Update update) {
  Word guess = first;
  for (;;) {
    const Word found = atomicCAS(at, guess, update(guess));
    if (found == guess) return guess;
    guess = found;
  }
}

__device__ unsigned next(unsigned value) {
  return value + 1;
}

}  // namespace

extern "C" {

__global__ void add_bf16(__nv_bfloat16* x) {
  atomicAdd(x, __float2bfloat16(1));
}

__global__ void add_bf16x2(__nv_bfloat162* x) {
  x[1 + thread_number()] = atomicAdd(x, __floats2bfloat162_rn(1, 1));
}

__global__ void add_bf16_row(__nv_bfloat16* x) {
  for (unsigned d = 0; d < blockDim.x / 8; ++d) atomicAdd(x + d, __float2bfloat16(1));
}

__global__ void add_bf16_shared(__nv_bfloat16* x) {
  __shared__ __nv_bfloat16 sum;
  if (threadIdx.x == 0) sum = __float2bfloat16(0);
  __syncthreads();
  atomicAdd(&sum, __float2bfloat16(1));
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(x, sum);
}

__global__ void add_half(__half* x) {
  atomicAdd(x, __float2half(1));
}

__global__ void add_double(unsigned long long* x) {
  swap_loop(x, *x, [](unsigned long long old) -> unsigned long long {
    return __double_as_longlong(__longlong_as_double(static_cast<long long>(old)) + 1);
  });
}

__global__ void add_reloading(unsigned* x) {
  unsigned guess = *x;
  while (atomicCAS(x, guess, guess + 1) != guess) guess = *x;
}

__global__ void max_float(int* x) {
  const auto own = static_cast<float>(thread_number() + 1);
  swap_loop(x, *x, [own](int old) { return __float_as_int(fmaxf(own, __int_as_float(old))); });
}

__global__ void max_float_lazily(int* x) {
  const auto own = static_cast<float>(thread_number() + 1);
  int old = *x;
  while (__int_as_float(old) < own) {
    const int guess = old;
    old = atomicCAS(x, guess, __float_as_int(own));
    if (old == guess) break;
  }
  x[1 + thread_number()] = 1;
}

__global__ void max_float_until_reached(int* x) {
  const auto own = static_cast<float>(thread_number() + 1);
  int old = *x;
  while (__int_as_float(old) < own) old = atomicCAS(x, old, __float_as_int(own));
}

__global__ void take_ticket(unsigned* x) {
  x[1 + swap_loop(x, *x, next)] = 1;
}

__global__ void keep_guess(unsigned* x) {
  const unsigned first = *x;
  swap_loop(x, first, next);
  x[1 + thread_number()] = first;
}

__global__ void swap_once(unsigned* x) {
  const unsigned first = *x;
  atomicCAS(x, first, first + 1);
}

__global__ void read_sum(__nv_bfloat16* x) {
  if (thread_number() == 0) x[2] = *x;
  atomicAdd(x, __float2bfloat16(1));
}

__global__ void add_within_block(float* x) {
  atomicAdd_block(x, 1.0F);
}

}  // extern "C"
