// wmma: whole matrices between memory and registers, and their products.
//
// PTX does not say where an element lies among the registers. Here a matrix is cut into the same
// blocks of 8 rows that mma takes, in pairs down and then across, with B transposed. For the
// accumulator of m16n16k16 that is where sm_80 puts it, which some kernels rely on.

#include <cstring>
#include <utility>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/matrix.hpp"

namespace ptxemu {
namespace {

struct Shape {
  int m;
  int n;
  int k;
};

constexpr std::array<Shape, 4> kShapes{{{16, 16, 16}, {32, 8, 16}, {8, 32, 16}, {16, 16, 8}}};

enum class Part : u8 { a, b, c };

/// One operand. It fits an op's mode.
struct Fragment {
  u8 shape : 2;
  Part part : 2;
  bool wide : 1;        // 32-bit elements
  bool transposed : 1;  // in memory, its columns are adjacent
  u8 unused : 2 = 0;

  [[nodiscard]] int rows() const {
    return part == Part::b ? kShapes.at(shape).n : kShapes.at(shape).m;
  }
  [[nodiscard]] int columns() const {
    return part == Part::c ? kShapes.at(shape).n : kShapes.at(shape).k;
  }
  [[nodiscard]] int bytes() const { return wide ? 4 : 2; }
  [[nodiscard]] int registers() const { return rows() * columns() * bytes() / (4 * kLanes); }

  /// A block is 8 columns wide, or 4 of tf32. It takes one register, or two of a float32 sum.
  [[nodiscard]] int block_columns() const { return wide && part != Part::c ? 4 : 8; }
  [[nodiscard]] int block_registers() const { return wide && part == Part::c ? 2 : 1; }

  /// The first register of the block that starts at this row and column.
  [[nodiscard]] int register_at(int row, int column) const {
    const int across = columns() / block_columns();
    const int down = part == Part::b ? 1 : std::min(rows() / 8, 2);
    const int block = (row / 8 / down * across + column / block_columns()) * down + row / 8 % down;
    return block * block_registers();
  }

  [[nodiscard]] int columns_of_a_lane() const { return block_columns() / 4; }

  /// Calls visit(row, column, register, byte in the register) for each element that lane 0 holds.
  /// Lane 4g + t holds the one that is g rows further down, and t lanes' columns to the right.
  template <class Visit>
  void for_each_element(const Visit& visit) const {
    for (int row = 0; row < rows(); row += 8) {
      for (int column = 0; column < columns(); column += block_columns()) {
        for (int odd = 0; odd < columns_of_a_lane(); ++odd) {
          visit(row, column + odd, register_at(row, column) + (wide ? odd : 0), wide ? 0 : 2 * odd);
        }
      }
    }
  }
};

/// Where a matrix lies in memory.
struct Placement {
  u64 start;
  s64 row_step;  // in bytes
  s64 column_step;
};

Placement placement_of(Warp& warp, const Op& op, const Fragment& fragment) {
  const LaneReader<u64> bases(warp, op.src.begin());
  const Plane& strides = warp[op.src[2]];
  for (int lane = 1; lane < kLanes; ++lane) {
    if (bases[lane] == bases[0] && strides[lane] == strides[0]) continue;
    throw Fault("the lanes of a wmma give different addresses or strides").in_lane(lane);
  }
  const u64 start = bases[0] + op.immediate;
  const s64 pitch = s64{static_cast<s32>(strides[0])} * fragment.bytes();
  if (start % 16 != 0 || pitch % 16 != 0) {
    throw Fault("the rows of a wmma matrix must start at multiples of 16 bytes").in_lane(0);
  }
  return fragment.transposed ? Placement{start, fragment.bytes(), pitch}
                             : Placement{start, pitch, fragment.bytes()};
}

/// Sources: the address, the stride in elements, and for a store the fragment.
template <Access Way, u32 Bytes>
void transfer(Warp& warp, const Op& op, Mask active) {
  const auto fragment = std::bit_cast<Fragment>(op.mode);
  const Placement place = placement_of(warp, op, fragment);
  fragment.for_each_element([&](int row, int column, int index, int byte) {
    const auto element = [&](Slot slot, int lane) {
      return reinterpret_cast<std::byte*>(&warp[slot][lane]) + byte;
    };
    std::array<std::byte, std::size_t{kLanes} * Bytes> data;
    Accesses accesses(op, Way, Bytes, active);
    accesses.data = data.data();
    for (int lane = 0; lane < kLanes; ++lane) {
      accesses.address[lane] =
          place.start + (row + lane / 4) * place.row_step +
          (column + lane % 4 * fragment.columns_of_a_lane()) * place.column_step;
      if constexpr (Way == Access::write) {
        std::memcpy(accesses.data_of(lane), element(op.src[3 + index], lane), Bytes);
      }
    }
    perform(warp, accesses);
    // An fp16 operand always has eight registers, so a small one is repeated.
    for (u32 n = index; n < op.dst.size; n += fragment.registers()) {
      for (int lane = 0; lane < kLanes; ++lane) {
        std::memcpy(element(op.dst[n], lane), accesses.host[lane], Bytes);
      }
    }
  });
}

u8 take_shape(Decoding& d) {
  return u8(d.take_one({"m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8"}));
}

std::size_t registers_of(const Fragment& fragment, Type type) {
  return type == Type::f16 && fragment.part != Part::c ? 8 : fragment.registers();
}

void decode_transfer(Decoding& d, bool is_store) {
  const std::size_t address = is_store ? 0 : 1;
  const bool has_stride = d.operand_count() == 3;
  Op op = aligned_op(d, has_stride ? 3 : 2);
  const Part part = is_store ? Part(2 + d.take_one({"d"})) : Part(d.take_one({"a", "b", "c"}));
  const bool by_column = d.take_one({"row", "col"}) == 1;
  const u8 shape = take_shape(d);
  const Type type = d.take_type();
  Decoding::require(
      type == Type::f16 ||
      (part == Part::c ? type == Type::f32 : type == Type::bf16 || type == Type::tf32));
  const Fragment fragment{shape, part, bytes_of(type) == 4, by_column != (part == Part::b)};
  Decoding::require(part == Part::c || fragment.wide == (kShapes.at(shape).k == 8));
  op.mode = std::bit_cast<u8>(fragment);

  d.add_address(op, address, d.take_space());
  if (is_store) {
    op.run = fragment.wide ? transfer<Access::write, 4> : transfer<Access::write, 2>;
  } else {
    op.run = fragment.wide ? transfer<Access::read, 4> : transfer<Access::read, 2>;
  }
  const int packed = fragment.transposed ? fragment.rows() : fragment.columns();
  op.src.push((has_stride ? d.source(2, Type::u32) : d.constant(packed, Type::u32))[0]);
  Decoding::require(d.operand(1 - address).terms.size() == registers_of(fragment, type));
  is_store ? d.add_sources(op, 1, Type::b32) : d.add_destinations(op, 0, Type::b32);
  d.emit(op);
}

/// The operands of a product, as slots.
struct Product {
  std::array<Fragment, 3> fragments;
  std::array<std::vector<Slot>, 3> slots;
  std::vector<Slot> sums;  // temporaries, since the result may share registers with the operands
};

/// One mma: 16 rows, of which the lower 8 may not exist, by 8 columns.
void emit_mma(Decoding& d, Op op, const Product& p, int row, int column) {
  const auto& [a, b, c] = p.fragments;
  const Slot zero = d.constant(0, Type::b32)[0];
  for (int k = 0; k < a.columns(); k += a.block_columns()) {
    for (const int i : {row, row + 8}) {
      op.src.push(i < a.rows() ? p.slots[0].at(a.register_at(i, k)) : zero);
    }
  }
  for (int k = 0; k < b.columns(); k += b.block_columns()) {
    op.src.push(p.slots[1].at(b.register_at(column, k)));
  }
  for (const int i : {row, row + 8}) {
    for (int n = 0; n < c.block_registers(); ++n) {
      const bool exists = i < c.rows();
      op.src.push(exists ? p.slots[2].at(c.register_at(i, column) + n) : zero);
      op.dst.push(exists ? p.sums.at(c.register_at(i, column) + n) : d.temporary(Type::b32)[0]);
    }
  }
  d.emit(op);
}

void decode_product(Decoding& d) {
  Op op = aligned_op(d, 4);
  for (int n = 0; n < 2; ++n) d.take_one({"row", "col"});  // the loads have dealt with these
  const u8 shape = take_shape(d);
  // For fp16 only the types of D and C are given.
  const Type sum = d.take_type();
  Type input = d.take_type();
  if (input == Type::bf16 || input == Type::tf32) {
    Decoding::require(d.take_type() == input && d.take_type() == sum && sum == Type::f32);
  } else {
    Decoding::require(std::exchange(input, Type::f16) == sum &&
                      (sum == Type::f16 || sum == Type::f32));
  }
  const bool wide = input == Type::tf32;
  Decoding::require(wide == (kShapes.at(shape).k == 8));
  op.run = mma_handler(input);

  Product p{{{{shape, Part::a, wide}, {shape, Part::b, wide}, {shape, Part::c, sum == Type::f32}}}};
  for (std::size_t n = 0; n < 3; ++n) {
    for (const Term& term : d.operand(n + 1).terms) {
      p.slots.at(n).push_back(d.source(term, Type::f32)[0]);
    }
    Decoding::require(p.slots.at(n).size() == registers_of(p.fragments.at(n), n < 2 ? input : sum));
  }
  const std::vector<Term>& results = d.operand(0).terms;
  Decoding::require(results.size() == p.slots[2].size());
  p.sums.resize(results.size());
  for (Slot& slot : p.sums) slot = d.temporary(Type::b32)[0];

  for (int row = 0; row < kShapes.at(shape).m; row += kMmaRows) {
    for (int column = 0; column < kShapes.at(shape).n; column += kMmaColumns) {
      emit_mma(d, op, p, row, column);
    }
  }
  for (std::size_t n = 0; n < results.size(); ++n) {
    d.copy(d.destination(results[n], Type::b32), {{p.sums[n]}, 1});
  }
}

void decode_wmma(Decoding& d) {
  const int kind = d.take_one({"load", "store", "mma"});
  kind == 2 ? decode_product(d) : decode_transfer(d, kind == 1);
}

}  // namespace

DecoderTable wmma_instructions() {
  return {{"wmma", decode_wmma}};
}

}  // namespace ptxemu
