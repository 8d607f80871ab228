// mma, ldmatrix and movmatrix: where each element of a matrix lies among a warp's registers.
//
// For 16-bit types a register is an 8x8 matrix: lane 4g + t holds row g, columns 2t and 2t + 1. So
// a plane, read as 64 halves, is that matrix in row-major order.

#include "gpu/emulator/instructions/matrix.hpp"

#include <cstring>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"

namespace ptxemu {
namespace {

using Halves = std::array<u16, 64>;

Plane transposed(const Plane& plane) {
  const auto from = std::bit_cast<Halves>(plane);
  Halves to;
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 8; ++j) to[8 * j + i] = from[8 * i + j];
  }
  return std::bit_cast<Plane>(to);
}

/// Lane 8m + i gives the address of row i of matrix m.
template <Space S>
void ldmatrix(Warp& warp, const Op& op, Mask /*active*/) {
  const Addresses addresses(warp, op);
  std::array<Plane, 4> matrices;
  for (int lane = 0; lane < int(8 * op.dst.size); ++lane) {
    std::memcpy(&matrices[lane / 8][std::size_t{4} * (lane % 8)],
                warp.resolve<S>(addresses[lane], 16, lane, Access::read), 16);
  }
  for (u32 m = 0; m < op.dst.size; ++m) {
    warp[op.dst[m]] = op.mode != 0 ? transposed(matrices[m]) : matrices[m];
  }
}

void movmatrix(Warp& warp, const Op& op, Mask /*active*/) {
  warp[op.dst[0]] = transposed(warp[op.src[0]]);
}

template <class Half>
std::array<float, 64> widen(const Plane& plane) {
  const auto halves = std::bit_cast<Halves>(plane);
  std::array<float, 64> values;
  for (int i = 0; i < 64; ++i) values[i] = Half::widen(halves[i]);
  return values;
}

/// A is 8x8 matrices, down first and then across. B is its transpose's: a row for each column n.
template <class Half>
void read_operands(Warp& warp, const Slot* a, const Slot* b, MmaTile& tile) {
  for (int k = 0; k < tile.depth; k += 8) {
    for (int i = 0; i < kMmaRows; i += 8) {
      const auto values = widen<Half>(warp[*a++]);
      for (std::size_t g = 0; g < 8; ++g) std::memcpy(&tile.a[i + g][k], &values[8 * g], 32);
    }
    const auto values = widen<Half>(transposed(warp[*b++]));
    std::memcpy(&tile.b[k], values.data(), sizeof values);
  }
}

/// As above with 8x4 matrices. The low 13 bits of a tf32 are ignored.
void read_tf32_operands(Warp& warp, const Slot* a, const Slot* b, MmaTile& tile) {
  const auto value = [&](Slot slot, int lane) {
    return std::bit_cast<float>(warp[slot][lane] & ~u32{0x1fff});
  };
  tile.a = {};
  for (int k = 0; k < tile.depth; k += 4, a += 2, ++b) {
    for (int lane = 0; lane < kLanes; ++lane) {
      tile.a[lane / 4][k + lane % 4] = value(a[0], lane);
      tile.a[lane / 4 + 8][k + lane % 4] = value(a[1], lane);
      tile.b[k + lane % 4][lane / 4] = value(b[0], lane);
    }
  }
}

using HalfOfC = std::array<float, 64>;  // eight rows

/// Sources: A, B, C. A float32 C takes two registers for each 8x8 matrix: even and odd columns.
template <Type Input>
void mma(Warp& warp, const Op& op, Mask /*active*/) {
  MmaTile tile;
  tile.input = Input;
  tile.depth = static_cast<int>(op.immediate);
  tile.accumulator = op.dst.size == 4 ? Type::f32 : Type::f16;
  const Slot* a = op.src.begin();
  const Slot* c = op.src.end() - op.dst.size;
  const Slot* b = c - (c - a) / 3;
  if constexpr (Input == Type::tf32) {
    read_tf32_operands(warp, a, b, tile);
  } else {
    read_operands<std::conditional_t<Input == Type::f16, F16, BF16>>(warp, a, b, tile);
  }

  std::array<HalfOfC, 2> halves;
  for (std::size_t m = 0; m < 2; ++m) {
    if (tile.accumulator == Type::f16) {
      halves[m] = widen<F16>(warp[c[m]]);
      continue;
    }
    const Plane& even = warp[c[2 * m]];
    const Plane& odd = warp[c[2 * m + 1]];
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      halves[m][2 * lane] = std::bit_cast<float>(even[lane]);
      halves[m][2 * lane + 1] = std::bit_cast<float>(odd[lane]);
    }
  }
  std::memcpy(&tile.c, &halves, sizeof halves);
  multiply_accumulate(warp.block->tensor_core, tile);
  std::memcpy(&halves, &tile.c, sizeof halves);

  for (std::size_t m = 0; m < 2; ++m) {
    Plane even;
    Plane odd;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      even[lane] = std::bit_cast<u32>(halves[m][2 * lane]);
      odd[lane] = std::bit_cast<u32>(halves[m][2 * lane + 1]);
    }
    if (tile.accumulator == Type::f32) {
      warp[op.dst[2 * m]] = even;
      warp[op.dst[2 * m + 1]] = odd;
      continue;
    }
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      warp[op.dst[m]][lane] =
          F16::narrow(halves[m][2 * lane]) | F16::narrow(halves[m][2 * lane + 1]) << 16;
    }
  }
}

void decode_mma(Decoding& d) {
  Op op = aligned_op(d, 4);
  Decoding::require(d.take("row") && d.take("col"));
  const std::size_t depth = std::size_t{4} << d.take_one({"m16n8k4", "m16n8k8", "m16n8k16"});
  const Type accumulator = d.take_type();
  const Type input = d.take_type();
  Decoding::require(d.take_type() == input && d.take_type() == accumulator);
  Decoding::require(accumulator == Type::f32 || (accumulator == Type::f16 && input == Type::f16));
  Decoding::require(depth != (input == Type::tf32 ? 16 : 4));

  op.run = mma_handler(input);
  op.immediate = static_cast<s64>(depth);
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
  const Space space = d.add_address(op, 1, d.take_space());
  op.run = space == Space::shared ? ldmatrix<Space::shared> : ldmatrix<Space::generic>;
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
  return {{"mma", decode_mma}, {"ldmatrix", decode_ldmatrix}, {"movmatrix", decode_movmatrix}};
}

}  // namespace ptxemu
