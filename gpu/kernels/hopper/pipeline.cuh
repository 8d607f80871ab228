// Tiles in shared memory, and the circular buffers through which the producer hands them over.
#pragma once

#include "async.cuh"
#include "wgmma.cuh"

namespace fa3 {

using fa2::unrolled;

constexpr int kPanelWidth = 128;  // bytes

/// A tile is cut into panels of 128 bytes a row, since no swizzle is wider. Within a panel, each 16
/// bytes are moved by the row's number, so that eight rows of one column lie in different banks.
template <class T, int kRows, int kColumns>
struct Tile {
  static constexpr int kPanelColumns = kPanelWidth / sizeof(T);
  static constexpr int kPanelBytes = kRows * kPanelWidth;
  static constexpr int kBytes = kRows * kColumns * sizeof(T);

  uint32_t address;  // a multiple of 1,024

  /// How far the first row of a column is from the start, if it has not been swizzled.
  __device__ static constexpr int offset_of(int column) {
    return column / kPanelColumns * kPanelBytes + column % kPanelColumns * int{sizeof(T)};
  }

  /// The column starts 16 bytes.
  [[nodiscard]] __device__ uint32_t at(int row, int column) const {
    return address + row * kPanelWidth + (offset_of(column) ^ row % 8 * 16);
  }

  [[nodiscard]] __device__ Descriptor descriptor() const {
    return Descriptor::of(address, kPanelBytes);
  }

  /// One thread starts the copy, and `full` completes a phase when it has landed.
  __device__ void load(const CUtensorMap& map, const Corner& at, Mbarrier full) const {
    full.arrive_and_expect<kBytes>();
    unrolled<kColumns, kPanelColumns>([&](auto column) {
      load_box(address + offset_of(column), map, {at.channel + column, at.row, at.head, at.b},
               full);
    });
  }

  __device__ void store(const CUtensorMap& map, const Corner& at) const {
    unrolled<kColumns, kPanelColumns>([&](auto column) {
      store_box(map, {at.channel + column, at.row, at.head, at.b}, address + offset_of(column));
    });
  }
};

/// Tile n goes through stage n % kStages. Each stage has a barrier that says when it is full, and
/// one that says when it is empty.
template <class Stage>
struct Pipeline {
  static constexpr int kStages = 2;
  static constexpr int kBytes = kStages * Stage::kBytes;
  static constexpr int kBarrierBytes = kStages * 16;

  uint32_t tiles;
  uint32_t barriers;

  template <int kReleases>
  __device__ void initialise() const {
    for (int n = 0; n < kStages; ++n) {
      full(n).template initialise<1>();
      empty(n).template initialise<kReleases>();
    }
  }

  [[nodiscard]] __device__ Mbarrier full(unsigned n) const { return {barriers + n % kStages * 16}; }
  [[nodiscard]] __device__ Mbarrier empty(unsigned n) const { return {full(n).address + 8}; }
  [[nodiscard]] __device__ Stage stage(unsigned n) const {
    return {tiles + n % kStages * Stage::kBytes};
  }

  /// For the producer: waits until the stage's last tile has been used.
  [[nodiscard]] __device__ Stage await_empty(unsigned n) const {
    empty(n).wait_for(static_cast<int>(n / kStages) - 1);
    return stage(n);
  }

  __device__ void load(unsigned n, const CUtensorMap& map, const Corner& at) const {
    await_empty(n).load(map, at, full(n));
  }

  [[nodiscard]] __device__ Stage await_full(unsigned n) const {
    full(n).wait_for(static_cast<int>(n / kStages));
    return stage(n);
  }

  /// The whole warpgroup must be done with the tile, as it is after the wait for a product.
  __device__ void release(unsigned n) const {
    if (leads_warpgroup()) empty(n).arrive();
  }
};

}  // namespace fa3
