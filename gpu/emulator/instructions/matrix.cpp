// mma, ldmatrix and movmatrix: where each element of a matrix lies among a warp's registers.
//
// For 16-bit types a register is an 8x8 matrix: lane 4g + t holds row g, columns 2t and 2t + 1. So
// a plane, read as 64 halves, is that matrix in row-major order.

#include "gpu/emulator/instructions/matrix.hpp"

#include <hwy/highway.h>

#include <cstring>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"

namespace ptxemu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::FixedTag<u16, 8> kRowOfHalves;
constexpr hn::FixedTag<u32, 8> kWords;
constexpr hn::FixedTag<float, 8> kRow;
using RowOfHalves = hn::Vec<decltype(kRowOfHalves)>;
using Rows = std::array<RowOfHalves, 8>;

Rows rows_of(const Plane& plane) {
  return std::bit_cast<Rows>(plane);
}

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

Plane transposed(const Plane& plane) {
  return std::bit_cast<Plane>(transposed(rows_of(plane)));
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

template <Type Half>
void widen(RowOfHalves row, float* to) {
  if constexpr (Half == Type::f16) {
    hn::Store(hn::PromoteTo(kRow, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(kRow)>(), row)),
              kRow, to);
  } else {
    hn::Store(hn::BitCast(kRow, hn::ShiftLeft<16>(hn::PromoteTo(kWords, row))), kRow, to);
  }
}

/// A is 8x8 matrices, down first and then across. B is its transpose's: a row for each column n.
template <Type Half>
void read_operands(Warp& warp, const Slot* a, const Slot* b, MmaTile& tile) {
  for (int k = 0; k < tile.depth; k += 8) {
    for (int i = 0; i < kMmaRows; i += 8) {
      const Rows rows = rows_of(warp[*a++]);
      for (int g = 0; g < 8; ++g) widen<Half>(rows[g], &tile.a[i + g][k]);
    }
    const Rows rows = transposed(rows_of(warp[*b++]));
    for (int g = 0; g < 8; ++g) widen<Half>(rows[g], tile.b[k + g].data());
  }
}

/// Reads tf32 operands, which are laid out as 8x4 matrices. The low 13 bits of a tf32 are ignored.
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

/// Eight rows of a float32 C, whose even and odd columns lie in two registers.
void read_sums(const Plane& even, const Plane& odd, MmaTile& tile, std::size_t first) {
  for (std::size_t g = 0; g < 8; g += 2) {
    const auto left = hn::BitCast(kRow, hn::LoadU(kWords, &even[4 * g]));
    const auto right = hn::BitCast(kRow, hn::LoadU(kWords, &odd[4 * g]));
    const auto low = hn::InterleaveLower(kRow, left, right);
    const auto high = hn::InterleaveUpper(kRow, left, right);
    hn::Store(hn::ConcatLowerLower(kRow, high, low), kRow, tile.c[first + g].data());
    hn::Store(hn::ConcatUpperUpper(kRow, high, low), kRow, tile.c[first + g + 1].data());
  }
}

void write_sums(const MmaTile& tile, std::size_t first, Plane& even, Plane& odd) {
  for (std::size_t g = 0; g < 8; g += 2) {
    const auto upper = hn::BitCast(kWords, hn::Load(kRow, tile.c[first + g].data()));
    const auto lower = hn::BitCast(kWords, hn::Load(kRow, tile.c[first + g + 1].data()));
    hn::StoreU(hn::ConcatEven(kWords, lower, upper), kWords, &even[4 * g]);
    hn::StoreU(hn::ConcatOdd(kWords, lower, upper), kWords, &odd[4 * g]);
  }
}

/// D = A B + C. The op's sources are A, B and C, in that order.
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
    read_operands<Input>(warp, a, b, tile);
  }

  for (std::size_t m = 0; m < 2; ++m) {
    if (tile.accumulator == Type::f32) {
      read_sums(warp[c[2 * m]], warp[c[2 * m + 1]], tile, 8 * m);
      continue;
    }
    const Rows rows = rows_of(warp[c[m]]);
    for (std::size_t g = 0; g < 8; ++g) widen<Type::f16>(rows[g], tile.c[8 * m + g].data());
  }
  multiply_accumulate(warp.block->tensor_core, tile);

  for (std::size_t m = 0; m < 2; ++m) {
    if (tile.accumulator == Type::f32) {
      write_sums(tile, 8 * m, warp[op.dst[2 * m]], warp[op.dst[2 * m + 1]]);
      continue;
    }
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const float* pair = &tile.c[8 * m + lane / 4][2 * (lane % 4)];
      warp[op.dst[m]][lane] = F16::narrow(pair[0]) | F16::narrow(pair[1]) << 16;
    }
  }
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
