// Matrices spread over a warp's registers, and their products on tensor cores.
#pragma once

#include "tiles.cuh"

namespace fa2 {

/// A float32 matrix in mma's layout. Of each 16x8 piece, lane 4g + t holds columns 2t and 2t + 1
/// of rows g and g + 8. So a thread has kOwnRows rows, each shared with three other lanes.
template <int Rows, int Columns>
struct Accumulator {
  static_assert(Rows % 16 == 0 && Columns % 16 == 0);
  static constexpr int kOwnRows = Rows / 8;
  static constexpr int kOwnColumns = Columns / 4;

  float pieces[Rows / 16][Columns / 8][4] = {};

  /// An element, by the thread's own row and column.
  __device__ float& operator()(int r, int c) { return pieces[r / 2][c / 2][r % 2 * 2 + c % 2]; }

  /// The matrix's row or column for one of the thread's own.
  __device__ static int row(int r) { return row_step(r) + lane_id() / 4; }
  __device__ static int column(int c) { return column_step(c) + lane_id() % 4 * 2; }

  /// The distance from the thread's first element. It is known at compile time, so a test against
  /// it takes no register.
  __device__ static int row_step(int r) { return 8 * r; }
  __device__ static int column_step(int c) { return c / 2 * 8 + c % 2; }

  /// Calls visit(r, c, element).
  template <class Visit>
  __device__ void for_each(const Visit& visit) {
#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) {
#pragma unroll
      for (int c = 0; c < kOwnColumns; ++c) visit(r, c, (*this)(r, c));
    }
  }

  /// Calls visit(r, c, element, next element) for every even c.
  template <class Visit>
  __device__ void for_each_pair(const Visit& visit) {
    for_each([&](int r, int c, float x) {
      if (c % 2 == 0) visit(r, c, x, (*this)(r, c + 1));
    });
  }
};

// An operand of a product is anything with piece(i, k), which gives a 16x16 piece as four 8x8
// matrices, down first and then across. k runs along the sum; i along the result's rows for the
// left operand, and along its columns for the right one.

/// An accumulator rounded to 16 bits. Its layout is already that of a left operand.
template <class T, int Rows, int Columns>
struct Rounded {
  Quad pieces[Rows / 16][Columns / 16];

  Rounded() = default;
  __device__ explicit Rounded(Accumulator<Rows, Columns>& from) {
    from.for_each_pair([&](int r, int c, float low, float high) {
      pieces[r / 2][c / 4].r[r % 2 + c / 2 % 2 * 2] = pack<T>(low, high);
    });
  }

  [[nodiscard]] __device__ Quad piece(int i, int k) const { return pieces[i / 16][k / 16]; }
};

/// A shared tile, from one of its rows or columns on. `address` is the lane's in the first piece.
template <class Tile, bool kTransposed>
struct SharedOperand {
  uint32_t address;

  template <int kI, int kK>
  [[nodiscard]] __device__ Quad piece(Constant<kI> i, Constant<kK> k) const {
    if constexpr (kTransposed) {
      return load_matrices<true>(Tile::step(address, k, i));
    } else {
      return load_matrices<false>(Tile::step(address, i, k));
    }
  }
};

/// An operand whose product sums along the tile's columns.
template <class Tile>
__device__ inline SharedOperand<Tile, false> rows_of(const Tile& tile, int first = 0) {
  return {tile.at(first + lane_id() % 16, lane_id() / 16 * 8)};
}

/// An operand whose product sums along the tile's rows.
template <class Tile>
__device__ inline SharedOperand<Tile, true> columns_of(const Tile& tile, int first = 0) {
  return {tile.at(lane_id() % 8 + lane_id() / 16 * 8, first + (lane_id() & 8))};
}

/// c[i][j] += sum over k < kDepth of left[i][k] right[j][k]
template <class T, int kDepth, int Rows, int Columns, class Left, class Right>
__device__ inline void multiply(Accumulator<Rows, Columns>& c, const Left& left,
                                const Right& right) {
  unrolled<kDepth, 16>([&](auto k) {
    Quad a[Rows / 16];
    unrolled<Rows, 16>([&](auto i) { a[i / 16] = left.piece(i, k); });
    unrolled<Columns, 16>([&](auto j) {
      const Quad b = right.piece(j, k);
#pragma unroll
      for (int i = 0; i < Rows / 16; ++i) {
        mma<T>(c.pieces[i][j / 8], a[i], b.r[0], b.r[2]);
        mma<T>(c.pieces[i][j / 8 + 1], a[i], b.r[1], b.r[3]);
      }
    });
  });
}

/// Writes a rounded matrix into a shared tile, with its corner at (row, column).
template <class T, int Rows, int Columns, class Tile>
__device__ inline void put(const Rounded<T, Rows, Columns>& from, const Tile& tile, int row,
                           int column) {
  const uint32_t address = tile.at(row + lane_id() / 4, column + lane_id() % 4 * 2);
  unrolled<Rows, 8>([&](auto i) {
    unrolled<Columns, 8>([&](auto j) {
      store_shared(Tile::step(address, i, j), from.piece(i, j).r[i / 8 % 2 + j / 8 % 2 * 2]);
    });
  });
}

}  // namespace fa2
