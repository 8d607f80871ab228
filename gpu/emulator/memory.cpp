#include "gpu/emulator/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

namespace ptxemu {
namespace {

// Poisoning a larger block would commit memory that a sparse user never touches.
constexpr u64 kMaxPoisonedBytes = 1ULL << 28;

}  // namespace

void GlobalMemory::Unmap::operator()(std::byte* data) const {
  if (bytes != 0) munmap(data, bytes);
}

GlobalMemory::Mapping GlobalMemory::map(u64 bytes, bool populate) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | (populate ? MAP_POPULATE : MAP_NORESERVE), -1, 0);
  return {data == MAP_FAILED ? nullptr : static_cast<std::byte*>(data), Unmap{bytes}};
}

u64 GlobalMemory::place(Mapping data, u64 bytes, Mapping written, u8 skew) {
  for (u64 tried = 0; tried < kMaxBlocks; ++tried) {
    const u64 index = next_++ % kMaxBlocks;
    if (index == blocks_.size()) blocks_.emplace_back();
    if (blocks_[index].data) continue;

    const u64 address = start_of(index) + skew;
    blocks_[index] = {std::move(data), address, bytes, std::move(written), {"", address, bytes}};
    return address;
  }
  return 0;
}

u64 GlobalMemory::allocate(u64 bytes, u8 skew) {
  if (bytes >= kMaxBytes) return 0;
  const bool poisoned = bytes <= kMaxPoisonedBytes;
  Mapping data = map(std::max<u64>(bytes, 1), poisoned);
  Mapping written = map(bytes / 8 + sizeof(u64), poisoned);
  if (!data || !written) return 0;
  if (poisoned) std::fill_n(data.get(), bytes, byte_of(poison));
  return place(std::move(data), bytes, std::move(written), skew);
}

u64 GlobalMemory::borrow(std::span<std::byte> host, u8 skew) {
  if (host.empty() || host.size() >= kMaxBytes) return 0;
  return place({host.data(), Unmap{0}}, host.size(), {nullptr, Unmap{0}}, skew);
}

bool GlobalMemory::release(u64 address) {
  const u64 index = index_of(address);
  if (!find(address, 0) || address != blocks_[index].address) return false;
  blocks_[index].data.reset();
  blocks_[index].written.reset();
  return true;
}

std::string GlobalMemory::describe(u64 address) const {
  if (index_of(address) >= blocks_.size()) {
    return fmt::format("address {:#x}, in no allocation", address);
  }
  const Block& block = block_at(address);
  const Region& region = block.region;
  const auto offset = static_cast<s64>(address - region.address);
  if (block.data && !region.name.empty()) {
    return fmt::format("offset {} of {} bytes of {}", offset, region.bytes, region.name);
  }
  return fmt::format("offset {} of {} allocation of {} bytes", offset,
                     block.data ? "an" : "a freed", region.bytes);
}

void GlobalMemory::narrow(const Region& region) {
  blocks_[index_of(region.address)].region = region;
}

template <class Visit>
void GlobalMemory::for_each_flag_word(u64 address, u64 bytes, const Visit& visit) const {
  auto* words = reinterpret_cast<u64*>(block_at(address).written.get());
  if (words == nullptr) return;
  const u64 first = address - block_at(address).address;
  for (u64 at = first; at < first + bytes;) {
    const u64 count = std::min(64 - at % 64, first + bytes - at);
    visit(words[at / 64], ~u64{0} >> (64 - count) << at % 64);
    at += count;
  }
}

bool GlobalMemory::is_written(u64 address, u64 bytes) const {
  bool all = true;
  for_each_flag_word(address, bytes, [&](u64 word, u64 mask) { all &= (word & mask) == mask; });
  return all;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the block points to
void GlobalMemory::mark_written(u64 address, u64 bytes) {
  for_each_flag_word(address, bytes, [](u64& word, u64 mask) { word |= mask; });
}

void GlobalMemory::forget_writes(u64 address) {
  const Mapping& flags = blocks_[index_of(address)].written;
  madvise(flags.get(), flags.get_deleter().bytes, MADV_DONTNEED);  // its pages become zeros
}

}  // namespace ptxemu
