// Device memory. Its addresses are not canonical on x86-64, so host code that follows one crashes,
// as it would with a GPU.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu/emulator/poison.hpp"
#include "gpu/emulator/program.hpp"

namespace ptxemu {

// Where shared, local and parameter addresses appear among generic ones.
inline constexpr u64 kSharedWindow = 0x00f1ULL << 48;
inline constexpr u64 kLocalWindow = 0x00f2ULL << 48;
inline constexpr u64 kParamWindow = 0x00f3ULL << 48;

/// The part of an allocation that kernels are meant to use. Only the sanitizer heeds it.
struct Region {
  std::string name;  // may be empty
  u64 address = 0;
  u64 bytes = 0;
  bool writable = true;
  bool may_read_around = false;

  [[nodiscard]] bool holds(u64 at, u64 count) const {
    return at - address <= bytes && count <= bytes - (at - address);
  }
};

class GlobalMemory {
 public:
  /// What cudaMalloc promises.
  static constexpr u64 kAlignment = 256;

  /// Returns 0 if there is no room. Pages of a large block are taken only when they are touched.
  /// The block starts `skew` bytes after a multiple of kAlignment, and those are not part of it.
  u64 allocate(u64 bytes, u8 skew = 0);

  /// Makes a block of the caller's own bytes, which count as written and must outlive it. Returns 0
  /// if there is no room.
  u64 borrow(std::span<std::byte> host, u8 skew = 0);

  /// False unless `address` is the start of a live block.
  bool release(u64 address);

  /// The host bytes behind a device address. Null unless they all lie in one live block.
  [[nodiscard]] std::byte* find(u64 address, u64 bytes) const {
    const u64 index = index_of(address);
    if (index >= blocks_.size()) return nullptr;
    const Block& block = blocks_[index];
    const u64 offset = address - block.address;
    return offset <= block.bytes && bytes <= block.bytes - offset && block.data
               ? block.data.get() + offset
               : nullptr;
  }

  /// Whether this is a device address at all, valid or not.
  [[nodiscard]] static bool owns(u64 address) { return index_of(address) < kMaxBlocks; }

  /// Says where an address lies, relative to the nearest block.
  [[nodiscard]] std::string describe(u64 address) const;

  // These take addresses that find() accepts.

  /// A block's region is all of it, until it is narrowed.
  [[nodiscard]] const Region& region_at(u64 address) const { return block_at(address).region; }
  void narrow(const Region& region);

  [[nodiscard]] bool is_written(u64 address, u64 bytes) const;
  void mark_written(u64 address, u64 bytes);
  /// Marks the whole block at this address as never written.
  void forget_writes(u64 address);

  /// What fills the blocks that are allocated from now on.
  Poison poison = Poison::nan;

 private:
  struct Unmap {
    u64 bytes;  // 0 for borrowed memory
    void operator()(std::byte* data) const;
  };
  using Mapping = std::unique_ptr<std::byte, Unmap>;
  struct Block {
    Mapping data;
    u64 address = 0;
    u64 bytes = 0;
    Mapping written;  // a bit for each byte; null for borrowed memory
    Region region;
  };

  static Mapping map(u64 bytes, bool populate);
  /// Gives the block an address, and returns that; or 0 if none is free.
  u64 place(Mapping data, u64 bytes, Mapping written, u8 skew);
  [[nodiscard]] const Block& block_at(u64 address) const { return blocks_[index_of(address)]; }
  template <class Visit>
  void for_each_flag_word(u64 address, u64 bytes, const Visit& visit) const;

  // Each block sits alone in the middle of a terabyte, so no wrong offset reaches another.
  static constexpr u64 kBase = 1ULL << 56;
  static constexpr int kSpanBits = 40;
  static constexpr u64 kMaxBlocks = 1 << 16;
  static constexpr u64 kMaxBytes = 1ULL << (kSpanBits - 1);

  static u64 index_of(u64 address) { return (address - kBase) >> kSpanBits; }
  static u64 start_of(u64 index) {
    return kBase + (index << kSpanBits) + (1ULL << (kSpanBits - 1));
  }

  std::vector<Block> blocks_;
  u64 next_ = 0;  // places are reused as late as possible, so that stale pointers fault
};

}  // namespace ptxemu
