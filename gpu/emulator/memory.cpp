#include "gpu/emulator/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>

namespace ptxemu {
namespace {

// Poisoning a larger block would commit memory that a sparse user never touches.
constexpr u64 kMaxPoisonedBytes = 1ULL << 28;

}  // namespace

void GlobalMemory::Unmap::operator()(std::byte* data) const {
  munmap(data, bytes);
}

u64 GlobalMemory::allocate(u64 bytes) {
  if (bytes >= 1ULL << (kSpanBits - 1)) return 0;
  for (u64 tried = 0; tried < kMaxBlocks; ++tried) {
    const u64 index = next_++ % kMaxBlocks;
    if (index == blocks_.size()) blocks_.emplace_back();
    if (blocks_[index].data) continue;

    const u64 mapped = std::max<u64>(bytes, 1);
    const bool poisoned = bytes <= kMaxPoisonedBytes;
    void* data =
        mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | (poisoned ? MAP_POPULATE : MAP_NORESERVE), -1, 0);
    if (data == MAP_FAILED) return 0;
    blocks_[index] = {{static_cast<std::byte*>(data), Unmap{mapped}}, bytes};
    if (poisoned) std::fill_n(blocks_[index].data.get(), bytes, kPoison);
    return start_of(index);
  }
  return 0;
}

bool GlobalMemory::release(u64 address) {
  const u64 index = (address - kBase) >> kSpanBits;
  if (!find(address, 0) || address != start_of(index)) return false;
  blocks_[index].data.reset();
  return true;
}

std::string GlobalMemory::describe(u64 address) const {
  const u64 index = (address - kBase) >> kSpanBits;
  if (index >= blocks_.size()) return fmt::format("address {:#x}, in no allocation", address);
  return fmt::format("offset {} of {} allocation of {} bytes", s64(address - start_of(index)),
                     blocks_[index].data ? "an" : "a freed", blocks_[index].bytes);
}

}  // namespace ptxemu
