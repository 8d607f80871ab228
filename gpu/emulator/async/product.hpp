// What one wgmma computes: D = A B + D, for 64 rows, up to 256 columns and 32 bytes of depth.
//
// Each of four warps has 16 of the rows, in the registers that an mma would use. An operand in
// shared memory is made of core matrices, of 8 rows of 16 bytes, and each is read as one such
// register.
#pragma once

#include <span>
#include <vector>

#include "gpu/emulator/warp.hpp"

namespace ptxemu {

inline constexpr u32 kWarpsPerGroup = 4;

// In the order of the modifiers that the decoder takes.
enum class Element : u8 { f16, bf16, tf32, e4m3, e5m2, s8, u8 };

/// An op keeps this as its immediate.
struct ProductForm {
  u8 tiles;  // of 8 columns
  Element a;
  Element b;
  Type accumulator;
  bool has_a_in_registers;
  bool is_a_transposed;  // MN-major, and not K-major
  bool is_b_transposed;
  bool negates_or_saturates;  // the first with floating-point types, and the second with integers

  [[nodiscard]] u32 registers() const { return tiles * (accumulator == Type::f16 ? 2U : 4U); }
};

/// The shared address of each row of an operand's core matrices: two along the depth for each of
/// `count` along M or N. Throws Unmodelled for a descriptor with a base offset.
std::vector<u64> core_matrix_rows(u64 descriptor, u32 count, bool is_transposed);

/// Reads the core matrix whose rows come first.
Plane core_matrix(std::span<const std::byte> shared, std::span<const u64> rows, bool is_transposed);

/// One warp's part.
struct ProductPart {
  std::array<Plane, 4> a;  // the upper and the lower rows, at the first depth and then the second
  bool adds;               // whether the old D counts
  std::vector<Plane*> d;
};

void multiply(const ProductForm& form, std::span<const Plane> b,
              std::span<const ProductPart> parts);

}  // namespace ptxemu
