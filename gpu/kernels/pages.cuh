// Rows of K and V that may lie in pages. A page has any number of rows, so a tile may start in the
// middle of one, and take in many.
#pragma once

#include "sequence.cuh"

namespace fa2 {

/// Some of the keys of one sequence and KV head.
template <class T>
struct PagedRows {
  GlobalRows<T> head;    // as it lies in page 0; or all of it, if there is no table
  const int32_t* table;  // the sequence's own entries
  int64_t page_stride;
  int page_size;
  Range keys;

  [[nodiscard]] __device__ T* at(int key, int column) const {
    if (!table) return head.at(key, column);
    return head.at(key % page_size, column) + table[key / page_size] * page_stride;
  }

  [[nodiscard]] __device__ PagedRows slice(int first, int end) const {
    return {head, table, page_stride, page_size, {first, end}};
  }
};

/// The rows of sequence b in `t`, for load_tile. A dense kernel has no table to look them up in.
template <bool General, class T>
__device__ inline auto through_pages(GlobalRows<T> head, const attncheck_call& call,
                                     const attncheck_tensor& t, int b) {
  if constexpr (General) {
    const int32_t* table =
        call.block_table ? call.block_table + int64_t{b} * call.pages_per_sequence : nullptr;
    return PagedRows<T>{head, table, t.batch_stride, call.page_size, {0, head.rows}};
  } else {
    return head;
  }
}

/// Starts to fill a tile, with zeros past the source's edges. Eight lanes take a row.
template <int kThreads, class Tile, class T>
__device__ inline void load_tile(const Tile& tile, const PagedRows<T>& from) {
  constexpr int kAcross = 8;
  static_assert(Tile::kColumns % (8 * kAcross) == 0);
  const int thread = fresh_thread_id();
  const int column = thread % kAcross * 8;
#pragma unroll 1
  for (int row = thread / kAcross; row < Tile::kRows; row += kThreads / kAcross) {
    const int key = from.keys.begin + row;
    const bool has_row = key < from.keys.end;  // guard
    // The table may have no entry for a key past the end.
    T* source = has_row ? from.at(key, column) : from.head.data;
    unrolled<Tile::kColumns, 8 * kAcross>([&](auto j) {
      const bool has_column = column + j < from.head.columns;  // guard
      copy_async(Tile::step(tile.at(row, column), Constant<0>{}, j), source, j,
                 has_row && has_column);
    });
  }
}

}  // namespace fa2
