// Products that four warps start together and wait for later. Each warp has 16 of their 64 rows.
#pragma once

#include <cuda_fp8.h>

#include "../fragments.cuh"

namespace fa3 {

using fa2::Quad;
using E4M3 = __nv_fp8_e4m3;

/// Says where an operand lies in shared memory: in rows of 128 bytes, under the widest swizzle.
struct Descriptor {
  uint64_t bits;

  /// `panel_bytes` is the distance to the next 128 bytes of a row, for an operand that is
  /// transposed.
  __device__ static Descriptor of(uint32_t address, uint32_t panel_bytes) {
    constexpr uint64_t kEightRows = 1024;
    return {address / 16 | uint64_t{panel_bytes / 16} << 16 | kEightRows / 16 << 32 |
            uint64_t{1} << 62};
  }

  [[nodiscard]] __device__ Descriptor after(uint32_t bytes) const { return {bits + bytes / 16}; }
};

// Inline PTX cannot loop over its operands. The accumulators come first, and `after` has the rest.
// clang-format off
#define FA3_PIECE(c, n) c(d[n][0]), c(d[n][1]), c(d[n][2]), c(d[n][3])
#define FA3_PIECES(c, n) FA3_PIECE(c, n), FA3_PIECE(c, (n) + 1), FA3_PIECE(c, (n) + 2), FA3_PIECE(c, (n) + 3)
#define FA3_OPERANDS_64(c) FA3_PIECES(c, 0), FA3_PIECES(c, 4)
#define FA3_OPERANDS_128(c) FA3_OPERANDS_64(c), FA3_PIECES(c, 8), FA3_PIECES(c, 12)
#define FA3_TEN(n) "%" #n "0,%" #n "1,%" #n "2,%" #n "3,%" #n "4,%" #n "5,%" #n "6,%" #n "7,%" #n "8,%" #n "9,"
#define FA3_NAMES_64 "{" FA3_TEN() FA3_TEN(1) FA3_TEN(2) "%30,%31}"
#define FA3_NAMES_128 "{" FA3_TEN() FA3_TEN(1) FA3_TEN(2) FA3_TEN(3) FA3_TEN(4) FA3_TEN(5) "%60,%61,%62,%63}"
#define FA3_FORM(N, shape, after, ...)                                                              \
  if constexpr (kAdds) {                                                                            \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #N shape FA3_NAMES_##N after                   \
                 : FA3_OPERANDS_##N("+f") : __VA_ARGS__, "n"(1));                                   \
  } else {                                                                                          \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #N shape FA3_NAMES_##N after                   \
                 : FA3_OPERANDS_##N("=f") : __VA_ARGS__, "n"(0));                                   \
  }
#define FA3_WGMMA(N, operands, transposes, ...)                                                     \
  if constexpr (std::is_same_v<T, half>) {                                                          \
    FA3_FORM(N, "k16.f32.f16.f16 ", operands ", 1, 1" transposes ";", __VA_ARGS__)                  \
  } else if constexpr (std::is_same_v<T, nv_bfloat16>) {                                            \
    FA3_FORM(N, "k16.f32.bf16.bf16 ", operands ", 1, 1" transposes ";", __VA_ARGS__)                \
  } else {                                                                                          \
    FA3_FORM(N, "k32.f32.e4m3.e4m3 ", operands ", 1, 1;", __VA_ARGS__)                              \
  }
// clang-format on

/// Starts d = a b', or d += a b', on 32 bytes of the rows of both. d has 64 or 128 columns.
template <class T, int kColumns, bool kAdds>
__device__ inline void start_product(float (*d)[4], Descriptor a, Descriptor b) {
  if constexpr (kColumns == 64) {
    FA3_WGMMA(64, ", %32, %33, %34", ", 0, 0", "l"(a.bits), "l"(b.bits))
  } else {
    FA3_WGMMA(128, ", %64, %65, %66", ", 0, 0", "l"(a.bits), "l"(b.bits))
  }
}

/// The same for d = a b, with a in registers. Only 16-bit types can be read that way round, so in
/// FP8 the caller must have transposed b.
template <class T, int kColumns, bool kAdds>
__device__ inline void start_product(float (*d)[4], const Quad& a, Descriptor b) {
  if constexpr (kColumns == 64) {
    FA3_WGMMA(64, ", {%32, %33, %34, %35}, %36, %37", ", 1", "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]),
              "r"(a.r[3]), "l"(b.bits))
  } else {
    FA3_WGMMA(128, ", {%64, %65, %66, %67}, %68, %69", ", 1", "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]),
              "r"(a.r[3]), "l"(b.bits))
  }
}

/// Comes between a thread's own use of registers and a product's.
__device__ inline void fence_registers() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Makes one group of the products that were started since the last.
__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// nvcc does not know that a product goes on after its instruction. This keeps it from moving other
/// uses of the registers past this point.
template <class Registers>
__device__ inline void pin(Registers& registers) {
  registers.for_each([](int, int, float& x) { asm volatile("" : "+f"(x)::"memory"); });
}

/// Waits until at most so many groups are left, which completes the one that writes `result`.
template <int kLeft, class Accumulator>
__device__ inline void await_products(Accumulator& result) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
  pin(result);
}

}  // namespace fa3
