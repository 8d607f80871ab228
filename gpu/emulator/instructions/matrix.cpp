// mma, ldmatrix, stmatrix and movmatrix: where a matrix's elements lie among a warp's registers.
//
// For 16-bit types a register is an 8x8 matrix: lane 4g + t holds row g, columns 2t and 2t + 1. So
// a plane, read as 64 halves, is that matrix in row-major order.

#include "gpu/emulator/instructions/matrix.hpp"

#include <hwy/highway.h>

#include <algorithm>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"

namespace ptxemu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::FixedTag<u16, 8> kRowOfHalves;
using RowOfHalves = hn::Vec<decltype(kRowOfHalves)>;
using Rows = std::array<RowOfHalves, 8>;

/// Each perfect shuffle turns the six bits of an element's place by one.
HWY_INLINE Rows transposed(Rows rows) {
  for (int turn = 0; turn < 3; ++turn) {
    const Rows from = rows;
    for (std::size_t n = 0; n < 4; ++n) {
      rows[2 * n] = hn::InterleaveLower(kRowOfHalves, from[n], from[n + 4]);
      rows[2 * n + 1] = hn::InterleaveUpper(kRowOfHalves, from[n], from[n + 4]);
    }
  }
  return rows;
}

HWY_INLINE void put(const Rows& rows, Plane& plane) {
  for (std::size_t i = 0; i < 8; ++i) {
    hn::Store(rows[i], kRowOfHalves, reinterpret_cast<u16*>(&plane[4 * i]));
  }
}

/// Lane 8m + i gives the address of row i of matrix m.
void ldmatrix(Warp& warp, const Op& op, Mask /*active*/) {
  const int rows = int(8 * op.dst.size);
  Accesses reads = accesses_of(warp, op, Access::read, 16, kAllLanes >> (kLanes - rows));
  perform(warp, reads);
  for (std::size_t m = 0; m < op.dst.size; ++m) {
    Rows matrix;
    for (std::size_t i = 0; i < 8; ++i) {
      matrix[i] = hn::LoadU(kRowOfHalves, reinterpret_cast<const u16*>(reads.host[8 * m + i]));
    }
    put(op.mode != 0 ? transposed(matrix) : matrix, warp[op.dst[m]]);
  }
}

/// ldmatrix reversed. Sources: the address, and then the matrices.
void stmatrix(Warp& warp, const Op& op, Mask /*active*/) {
  const u32 count = op.src.size - 2;
  std::array<Plane, 4> matrices{};
  for (u32 m = 0; m < count; ++m) {
    matrices[m] = warp[op.src[2 + m]];
    if (op.mode != 0) transpose_halves(matrices[m]);
  }
  const auto rows = Mask((u64{1} << 8 * count) - 1);
  Accesses writes = accesses_of(warp, op, Access::write, 16, rows);
  writes.data = reinterpret_cast<std::byte*>(matrices.data());
  perform(warp, writes);
}

void movmatrix(Warp& warp, const Op& op, Mask /*active*/) {
  transpose_halves(warp[op.dst[0]] = warp[op.src[0]]);
}

/// A register of a float16 accumulator has two columns, which are taken apart for the sum.
void multiply_into_halves(Warp& warp, const Op& op, const Slot* c, MmaOperands& operands) {
  std::array<Plane, 4> sums;
  for (std::size_t n = 0; n < 4; ++n) {
    operands.c[n] = operands.d[n] = &sums[n];
    std::ranges::transform(warp[c[n / 2]], sums[n].begin(), [n](u32 pair) {
      return std::bit_cast<u32>(F16::widen(pair >> 16 * (n % 2)));
    });
  }
  multiply_accumulate(warp.block->tensor_core, operands);
  const auto narrow = [](u32 sum) { return F16::narrow(std::bit_cast<float>(sum)); };
  for (std::size_t half = 0; half < 2; ++half) {
    std::ranges::transform(sums[2 * half], sums[2 * half + 1], warp[op.dst[half]].begin(),
                           [&](u32 low, u32 high) { return narrow(low) | narrow(high) << 16; });
  }
}

/// D = A B + C. The op's sources are A, B and C, in that order.
template <Type Input>
void mma(Warp& warp, const Op& op, Mask /*active*/) {
  MmaOperands operands;
  operands.input = Input;
  operands.accumulator = op.dst.size == 4 ? Type::f32 : Type::f16;
  operands.steps = int(op.src.size - op.dst.size) / 3;
  for (int step = 0; step < operands.steps; ++step) {
    operands.a[step] = {&warp[op.src[2 * step]], &warp[op.src[2 * step + 1]]};
    operands.b[step] = &warp[op.src[2 * operands.steps + step]];
  }
  const Slot* c = op.src.end() - op.dst.size;
  if (operands.accumulator == Type::f16) {
    multiply_into_halves(warp, op, c, operands);
    return;
  }
  for (std::size_t n = 0; n < 4; ++n) {
    operands.c[n] = &warp[c[n]];
    operands.d[n] = &warp[op.dst[n]];
  }
  multiply_accumulate(warp.block->tensor_core, operands);
}

void decode_mma(Decoding& d) {
  Op op = aligned_op(d, 4);
  Decoding::require(d.take("row") && d.take("col"));
  if (d.has_any({"s8", "u8", "e4m3", "e5m2"})) {
    decode_byte_mma(d, op);
    return;
  }
  const std::size_t depth = std::size_t{4} << d.take_one({"m16n8k4", "m16n8k8", "m16n8k16"});
  const Type accumulator = d.take_type();
  const Type input = d.take_type();
  Decoding::require(d.take_type() == input && d.take_type() == accumulator);
  Decoding::require(accumulator == Type::f32 || (accumulator == Type::f16 && input == Type::f16));
  Decoding::require(depth != (input == Type::tf32 ? 16 : 4));

  op.run = mma_handler(input);
  const std::size_t b_words = depth * bytes_of(input) / 16;
  const std::size_t c_words = bytes_of(accumulator);
  Decoding::require(d.add_destinations(op, 0, Type::b32) == c_words &&
                    d.add_sources(op, 1, Type::b32) == 2 * b_words &&
                    d.add_sources(op, 2, Type::b32) == b_words &&
                    d.add_sources(op, 3, Type::f32) == c_words);
  d.emit(op);
}

void decode_ldmatrix(Decoding& d) {
  Op op = aligned_op(d, 2);
  Decoding::require(d.take("m8n8") && d.take("b16"));
  op.mode = u8(d.take("trans"));
  Decoding::require(d.add_destinations(op, 0, Type::b32) == 1U << d.take_one({"x1", "x2", "x4"}));
  d.add_address(op, 1, d.take_space());
  op.run = ldmatrix;
  d.emit(op);
}

void decode_stmatrix(Decoding& d) {
  d.needs_hopper();
  Op op = aligned_op(d, 2);
  Decoding::require(d.take("m8n8") && d.take("b16"));
  op.mode = u8(d.take("trans"));
  d.add_address(op, 0, d.take_space());
  Decoding::require(d.add_sources(op, 1, Type::b32) == 1U << d.take_one({"x1", "x2", "x4"}));
  op.run = stmatrix;
  d.emit(op);
}

void decode_movmatrix(Decoding& d) {
  Op op = aligned_op(d, 2);
  Decoding::require(d.take("m8n8") && d.take("trans") && d.take("b16"));
  op.run = movmatrix;
  op.dst.push(d.destination(0, Type::b32)[0]);
  op.src.push(d.source(1, Type::b32)[0]);
  d.emit(op);
}

}  // namespace

void transpose_halves(Plane& matrix) {
  put(transposed(std::bit_cast<Rows>(matrix)), matrix);
}

Op aligned_op(Decoding& d, std::size_t operands) {
  Decoding::require(d.take("sync") && d.take("aligned"));
  d.expect_operands(operands);
  d.guard_by_branch();
  Op op;
  op.flow = Flow::aligned;
  return op;
}

Handler mma_handler(Type input) {
  switch (input) {
    case Type::f16: return mma<Type::f16>;
    case Type::bf16: return mma<Type::bf16>;
    case Type::tf32: return mma<Type::tf32>;
    default: Decoding::reject();
  }
}

DecoderTable matrix_instructions() {
  return {{"mma", decode_mma},
          {"ldmatrix", decode_ldmatrix},
          {"stmatrix", decode_stmatrix},
          {"movmatrix", decode_movmatrix}};
}

}  // namespace ptxemu
