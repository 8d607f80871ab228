// Hopper's instructions for moving tiles and waiting for them. They need sm_90a.
#pragma once

#include <cuda.h>

#include "../ptx.cuh"

namespace fa3 {

using fa2::Quad;

/// Eight bytes of shared memory. A phase completes once so many arrivals and bytes have come.
struct Mbarrier {
  uint32_t address;

  template <int kArrivals>
  __device__ void initialise() const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "n"(kArrivals)
                 : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  template <int kBytes>
  __device__ void arrive_and_expect() const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                 "n"(kBytes)
                 : "memory");
  }

  /// Phases are counted from 0, and phase -1 has completed from the start.
  __device__ void wait_for(int phase) const {
    asm volatile(
        "{ .reg .pred done;\n"
        "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra AGAIN; }" ::"r"(address),
        "r"(phase & 1)
        : "memory");
  }
};

/// The corner of a box, along the axes of a tensor map.
struct Corner {
  int channel;
  int row;
  int head;
  int b;
};

/// What lies outside the tensor is loaded as zeros.
__device__ inline void load_box(uint32_t to, const CUtensorMap& map, const Corner& at,
                                Mbarrier full) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(at.channel), "r"(at.row), "r"(at.head), "r"(at.b), "r"(full.address)
      : "memory");
}

/// What lies outside the tensor is not stored.
__device__ inline void store_box(const CUtensorMap& map, const Corner& at, uint32_t from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(
          &map),
      "r"(at.channel), "r"(at.row), "r"(at.head), "r"(at.b), "r"(from)
      : "memory");
}

/// A block must not exit while a store may still read its shared memory.
__device__ inline void await_sources_of_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

/// Copies and products reach shared memory by a way of their own, the asynchronous proxy. Only this
/// orders a thread's earlier accesses before theirs.
__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Lane 8m + i gives the address of row i of matrix m.
__device__ inline void store_matrices(uint32_t row, const Quad& q) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(q.r[0]), "r"(q.r[1]), "r"(q.r[2]), "r"(q.r[3])
               : "memory");
}

constexpr int kWarpgroupThreads = 128;

/// The shuffle tells ptxas that all lanes have the same, so that descriptors stay in uniform
/// registers.
__device__ inline int warpgroup_id() {
  return __shfl_sync(fa2::kWholeWarp, static_cast<int>(threadIdx.x / kWarpgroupThreads), 0);
}

__device__ inline bool leads_warpgroup() {
  return threadIdx.x % kWarpgroupThreads == 0;
}

/// Barrier 0 is that of the whole block.
__device__ inline void sync_warpgroup(int warpgroup) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + warpgroup), "n"(kWarpgroupThreads) : "memory");
}

template <int kCount>
__device__ inline void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ inline void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

}  // namespace fa3
