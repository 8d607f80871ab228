// Tiles of 16-bit values in shared memory, and how they move to and from global memory.
#pragma once

#include "ptx.cuh"

namespace fa2 {

/// Some rows of one head in global memory. Offsets are 64-bit: tensors outgrow 2^31 elements.
template <class T>
struct GlobalRows {
  T* data;
  int64_t stride;
  int rows;
  int columns;

  [[nodiscard]] __device__ T* at(int row, int column) const { return data + row * stride + column; }

  /// The rows from `first` up to row `end`.
  [[nodiscard]] __device__ GlobalRows slice(int first, int end) const {
    return {at(first, 0), stride, end - first, columns};
  }

  [[nodiscard]] __device__ GlobalRows with_columns(int count) const {
    return {data, stride, rows, count};
  }
};

/// Rows are made of 16-byte chunks, and one more that is not used. So the same chunk of eight
/// consecutive rows, which is what ldmatrix reads, lies in eight different groups of banks; and
/// every address of a thread is one register plus a constant.
template <int Rows, int Columns>
struct SharedTile {
  static_assert(Rows % 16 == 0 && Columns % 32 == 0);
  static constexpr int kRows = Rows;
  static constexpr int kColumns = Columns;
  static constexpr int kPitch = 2 * Columns + 16;
  static constexpr int kBytes = Rows * kPitch;

  uint32_t base;

  [[nodiscard]] __device__ uint32_t end() const { return base + kBytes; }

  [[nodiscard]] __device__ uint32_t at(int row, int column) const {
    return base + row * kPitch + 2 * column;
  }

  /// So many rows and columns on from an address.
  template <int kRow, int kColumn>
  __device__ static Shared<kRow * kPitch + 2 * kColumn> step(uint32_t from, Constant<kRow> /*rows*/,
                                                             Constant<kColumn> /*columns*/) {
    return {from};
  }
};

/// Calls visit(pointer, columns after it, address, whether it is inside `rows`) for this thread's
/// share of a tile's chunks. Neighbouring threads get neighbouring chunks, so that global accesses
/// coalesce.
template <int kThreads, class Tile, class T, class Visit>
__device__ inline void for_each_chunk(const Tile& tile, const GlobalRows<T>& rows,
                                      const Visit& visit) {
  constexpr int kAcross = Tile::kColumns % 64 == 0 ? 8 : 4;
  constexpr int kDown = kThreads / kAcross;
  static_assert(Tile::kRows % kDown == 0 && kDown % 8 == 0);
  const auto thread = static_cast<unsigned>(fresh_thread_id());
  const int n = static_cast<int>(thread / kAcross);
  // Where eight lanes take two rows, those that are four apart have no bank in common.
  const int row = kAcross == 8 ? n : (n & ~7) + (n & 1) * 4 + (n >> 1 & 3);
  const int column = static_cast<int>(thread % kAcross) * 8;
  const uint32_t address = tile.at(row, column);

  const auto walk = [&](const auto& is_inside) {
    T* pointer = rows.at(row, column);
    unrolled<Tile::kRows, kDown>([&](auto i) {
      unrolled<Tile::kColumns, 8 * kAcross>([&](auto j) {
        visit(pointer, j, Tile::step(address, i, j), is_inside(row + i, column + j));
      });
      pointer += kDown * rows.stride;
    });
  };
  if (rows.rows >= Tile::kRows && rows.columns == Tile::kColumns) {
    walk([](int, int) { return true; });
  } else {
    walk([&](int i, int j) {
      const bool has_row = i < rows.rows;        // guard
      const bool has_column = j < rows.columns;  // guard
      return has_row && has_column;
    });
  }
}

/// Starts to fill a tile. What lies past the source's edges becomes zero and is never read: it may
/// be NaN, which a weight of zero would not remove.
template <int kThreads, class Tile, class T>
__device__ inline void load_tile(const Tile& tile, const GlobalRows<T>& from) {
  for_each_chunk<kThreads>(tile, from, [](T* source, auto column, auto address, bool inside) {
    copy_async(address, source, column, inside);
  });
}

template <int kThreads, class Tile, class T>
__device__ inline void store_tile(const Tile& tile, const GlobalRows<T>& to) {
  for_each_chunk<kThreads>(tile, to, [](T* target, auto column, auto address, bool inside) {
    if (inside) copy_out(target, column, address);
  });
}

__device__ inline char* shared_memory() {
  extern __shared__ __align__(128) char memory[];
  return memory;
}

__device__ inline uint32_t shared_memory_address() {
  return static_cast<uint32_t>(__cvta_generic_to_shared(shared_memory()));
}

}  // namespace fa2
