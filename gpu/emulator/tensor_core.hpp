// The arithmetic of a tensor core, after Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor
// Cores". Products are exact. A block of them, with the running sum, is aligned to its largest
// exponent, each term is cut toward zero, and their exact sum is rounded once.
#pragma once

#include <array>
#include <span>

#include "gpu/emulator/program.hpp"
#include "gpu/emulator/ptx/type.hpp"

namespace ptxemu {

struct TensorCore {
  int block;       // 16-bit products in one sum; half as many for tf32
  int extra_bits;  // kept below float32's last place during alignment
  int f32_floor;   // the lowest exponent of alignment with a float32 accumulator
  int f16_floor;   // and with a float16 one
};

inline constexpr TensorCore kA100{8, 1, -132, -20};
inline constexpr TensorCore kH100{16, 2, -133, -21};

inline constexpr int kMmaRows = 16;
inline constexpr int kMmaColumns = 8;
inline constexpr int kMmaMaxDepth = 16;

/// Stands for the exponent of zero. Any sum with it loses every maximum.
inline constexpr int kZeroExponent = -1000;

/// One block of one element, over the whole range of the types.
float sum_block(const TensorCore& core, Type input, Type accumulator, std::span<const float> a,
                std::span<const float> b, float c);

/// The registers of D = A B + C, for 16 rows and 8 columns. The depth is one or two steps, each of
/// eight 16-bit values or four of tf32. Lane 4g + t of a step holds the t-th word of A's row g, and
/// of B's column g.
struct MmaOperands {
  Type input = Type::f16;        // f16, bf16 or tf32
  Type accumulator = Type::f32;  // f32 or f16
  int steps = 2;
  std::array<std::array<const Plane*, 2>, 2> a;  // by step, and then by half of the rows
  std::array<const Plane*, 2> b;                 // by step
  /// In float32, whatever the accumulator. Lane 4g + t of plane 2h + p is row 8h + g, column
  /// 2t + p. D may share planes with the others.
  std::array<const Plane*, 4> c;
  std::array<Plane*, 4> d;
};

/// Gives the bits of sum_block(), with the widest vectors that the processor has.
void multiply_accumulate(const TensorCore& core, const MmaOperands& operands);

/// An FP8 value, with the exponent by which its products are aligned.
struct Factor {
  float value;
  int exponent;
};

/// `lowest` is the exponent of the format's smallest normal number.
Factor factor_of(float value, int lowest);

/// One block of FP8 products, as an Ada GPU sums them: the terms and the result keep only 13
/// fraction bits. A float16 accumulator was not measured, and is rounded as for other inputs.
float sum_float8_block(Type accumulator, std::span<const Factor> a, std::span<const Factor> b,
                       float c);

}  // namespace ptxemu
