// The PTX instructions that the kernels are built on. They need sm_80 or later.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "constant.cuh"

namespace fa2 {

/// An address in shared memory, of which a part is known at compile time.
template <int kOffset = 0>
struct Shared {
  uint32_t base;
};

/// Copies 16 bytes to shared memory in the background. If not `valid`, it writes zeros and reads
/// nothing.
template <int kTo, class T, int kColumn>
__device__ inline void copy_async(Shared<kTo> to, const T* from, Constant<kColumn> /*column*/,
                                  bool valid) {
  asm volatile("cp.async.cg.shared.global [%0+%1], [%2+%3], 16, %4;" ::"r"(to.base), "n"(kTo),
               "l"(from), "n"(kColumn * sizeof(T)), "r"(valid ? 16 : 0)
               : "memory");
}

/// Starts the copy of one float to shared memory.
__device__ inline void copy_async(uint32_t to, const float* from, bool valid) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from),
               "r"(valid ? 4 : 0)
               : "memory");
}

/// Returns when every thread's copies have landed, and every thread has come this far.
__device__ inline void await_tiles() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

/// Four 8x8 matrices of 16-bit values, a register each.
struct Quad {
  uint32_t r[4];
};

/// Lane 8m + i gives the address of row i of matrix m.
template <bool kTransposed, int kOffset>
__device__ inline Quad load_matrices(Shared<kOffset> row) {
  Quad q;
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4+%5];"
                 : "=r"(q.r[0]), "=r"(q.r[1]), "=r"(q.r[2]), "=r"(q.r[3])
                 : "r"(row.base), "n"(kOffset)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4+%5];"
                 : "=r"(q.r[0]), "=r"(q.r[1]), "=r"(q.r[2]), "=r"(q.r[3])
                 : "r"(row.base), "n"(kOffset)
                 : "memory");
  }
  return q;
}

template <int kOffset>
__device__ inline void store_shared(Shared<kOffset> to, uint32_t value) {
  asm volatile("st.shared.b32 [%0+%1], %2;" ::"r"(to.base), "n"(kOffset), "r"(value) : "memory");
}

/// Copies 16 bytes out in one store, where nvcc would use one for each word.
template <class T, int kColumn, int kFrom>
__device__ inline void copy_out(T* to, Constant<kColumn> /*column*/, Shared<kFrom> from) {
  uint4 v;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4+%5];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "r"(from.base), "n"(kFrom)
               : "memory");
  asm volatile("st.global.v4.b32 [%0+%1], {%2, %3, %4, %5};" ::"l"(to), "n"(kColumn * sizeof(T)),
               "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
               : "memory");
}

/// c (16x8, float32) += a (16x16) b (16x8)
template <class T>
__device__ inline void mma(float (&c)[4], const Quad& a, uint32_t b0, uint32_t b1) {
  if constexpr (std::is_same_v<T, half>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
        : "=f"(c[0]), "=f"(c[1]), "=f"(c[2]), "=f"(c[3])
        : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "r"(b0), "r"(b1), "f"(c[0]),
          "f"(c[1]), "f"(c[2]), "f"(c[3]));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
        : "=f"(c[0]), "=f"(c[1]), "=f"(c[2]), "=f"(c[3])
        : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "r"(b0), "r"(b1), "f"(c[0]),
          "f"(c[1]), "f"(c[2]), "f"(c[3]));
  }
}

/// Rounds two values to nearest and packs them.
template <class T>
__device__ inline uint32_t pack(float low, float high) {
  uint32_t pair = 0;
  if constexpr (std::is_same_v<T, half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

__device__ inline float fast_exp2(float x) {
  float y = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__device__ inline float fast_tanh(float x) {
  float y = 0;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__device__ inline int lane_id() {
  return static_cast<int>(threadIdx.x % 32);
}
__device__ inline int warp_id() {
  return static_cast<int>(threadIdx.x / 32);
}

/// threadIdx.x, read afresh. Pointers made from it are not hoisted out of the main loops, where
/// they would push the accumulators out of the registers.
__device__ inline int fresh_thread_id() {
  int id = 0;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(id));
  return id;
}

/// blockIdx.x, read anew so that what only a kernel's end needs is not kept through its loop.
__device__ inline int fresh_block_id() {
  int id = 0;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(id));
  return id;
}

/// The same pointer, which nvcc can no longer take apart into terms that each need registers.
template <class T>
__device__ inline T* in_one_piece(T* pointer) {
  asm("mov.u64 %0, %0;" : "+l"(pointer));
  return pointer;
}

constexpr unsigned kWholeWarp = 0xffffffff;

/// The sum over each aligned group of kGroup lanes, in all of them.
template <int kGroup>
__device__ inline float sum_over_lanes(float x, unsigned members = kWholeWarp) {
#pragma unroll
  for (int step = 1; step < kGroup; step *= 2) x += __shfl_xor_sync(members, x, step);
  return x;
}

template <int kGroup>
__device__ inline float max_over_lanes(float x, unsigned members = kWholeWarp) {
#pragma unroll
  for (int step = 1; step < kGroup; step *= 2) x = fmaxf(x, __shfl_xor_sync(members, x, step));
  return x;
}

}  // namespace fa2
