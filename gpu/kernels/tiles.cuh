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

  /// From row `first` up to row `end`.
  [[nodiscard]] __device__ GlobalRows slice(int first, int end) const {
    return {at(first, 0), stride, end - first, columns};
  }
};

/// Rows are made of 16-byte chunks, which are permuted so that the same chunk of eight consecutive
/// rows, which is what ldmatrix reads, lies in eight different groups of banks.
template <int Rows, int Columns>
struct SharedTile {
  static_assert(Rows % 16 == 0 && Columns % 32 == 0);
  static constexpr int kRows = Rows;
  static constexpr int kColumns = Columns;
  static constexpr int kChunks = Columns / 8;
  static constexpr int kBytes = Rows * Columns * 2;
  /// The permutation stays within this many chunks.
  static constexpr int kSpan = kChunks % 8 == 0 ? 8 : 4;

  uint32_t base;

  [[nodiscard]] __device__ uint32_t end() const { return base + kBytes; }

  /// The address of a chunk. Callers give the thread's own part of the position apart from the
  /// part that is known at compile time, so that the latter becomes an immediate offset.
  /// `rows` is a multiple of 8; `chunk` and `chunks` have no bit in common.
  [[nodiscard]] __device__ uint32_t at(int row, int chunk, int rows = 0, int chunks = 0) const {
    const int key = kSpan == 8 ? row % 8 : row / 2 % 4;
    const int permuted = chunk ^ key ^ (chunks % kSpan);
    return base + 16 * (row * kChunks + permuted) + 16 * (rows * kChunks + chunks / kSpan * kSpan);
  }
};

/// Calls visit(row, column, address) for this thread's share of a tile's chunks. Neighbouring
/// threads get neighbouring chunks, so that global accesses coalesce.
template <int kThreads, class Tile, class Visit>
__device__ inline void for_each_chunk(const Tile& tile, const Visit& visit) {
  constexpr int kRowsAtOnce = kThreads / Tile::kSpan;
  static_assert(Tile::kRows % kRowsAtOnce == 0 && kRowsAtOnce % 8 == 0);
  const auto thread = static_cast<unsigned>(fresh_thread_id());
  const int row = static_cast<int>(thread / Tile::kSpan);
  const int chunk = static_cast<int>(thread % Tile::kSpan);
#pragma unroll
  for (int rows = 0; rows < Tile::kRows; rows += kRowsAtOnce) {
#pragma unroll
    for (int chunks = 0; chunks < Tile::kChunks; chunks += Tile::kSpan) {
      visit(rows + row, 8 * (chunks + chunk), tile.at(row, chunk, rows, chunks));
    }
  }
}

/// Starts to fill a tile. What lies past the source's edges becomes zero and is never read: it may
/// be NaN, which a weight of zero would not remove.
template <int kThreads, class Tile, class T>
__device__ inline void load_tile(const Tile& tile, const GlobalRows<T>& from) {
  for_each_chunk<kThreads>(tile, [&](int row, int column, uint32_t address) {
    copy_async(address, from.at(row, column), row < from.rows && column < from.columns);
  });
}

template <int kThreads, class Tile, class T>
__device__ inline void store_tile(const Tile& tile, const GlobalRows<T>& to) {
  for_each_chunk<kThreads>(tile, [&](int row, int column, uint32_t address) {
    if (row < to.rows && column < to.columns) {
      *reinterpret_cast<uint4*>(to.at(row, column)) = load_shared(address);
    }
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
