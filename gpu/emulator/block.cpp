#include "gpu/emulator/block.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {
namespace {

// What an mbarrier's own bytes hold. Its state is kept apart, and this shows if they are
// overwritten.
constexpr u64 kMbarrierBytes = 0xfff7'fff7'7ffb'7ffd;

}  // namespace

AsyncWatch* watch_of(const BlockState& block) {
  return block.sanitizer != nullptr ? &block.sanitizer->async : nullptr;
}

Block::Block(BlockState state, ClusterState& of, u32 warp_count)
    : BlockState(std::move(state)), cluster(of), rank(u32(of.blocks.size())), warps(warp_count) {
  cluster.blocks.push_back(this);
  for (u32 n = 0; n < warp_count; ++n) {
    warps[n].index = n;
    warps[n].block = this;
  }
}

void Block::start() {
  std::ranges::fill(shared, byte_of(poison));
  standings.assign(warps.size(), {.registers = program.registers});
  stores.assign(warps.size(), {});
  warpgroups.clear();
  for (u32 first = 0; first < warps.size(); first += kWarpsPerGroup) {
    warpgroups.emplace_back(program, std::span(warps).subspan(first).first(std::min<std::size_t>(
                                         kWarpsPerGroup, warps.size() - first)));
  }
  mbarriers.clear();
  spare_registers = 0;
}

void Block::finish() {
  for (Warp& warp : warps) stores[warp.index].finish(warp);
  AsyncWatch* const watch = watch_of(*this);
  if (watch == nullptr) return;
  for (const auto& [offset, barrier] : mbarriers) {
    if (const Issue* copy = barrier.oldest_delivery()) watch->abandon(*copy);
  }
  watch->check_visitors();
}

Block& Block::owner_of(u32 address) {
  const u32 tag = address >> kRankShift;
  if (tag > cluster.blocks.size()) {
    throw Fault("the shared address {:#x} is in no block of a cluster of {}", address,
                cluster.blocks.size());
  }
  return tag == 0 ? *this : *cluster.blocks[tag - 1];
}

std::byte* Block::shared_at(u32 offset, u32 bytes, u32 alignment, std::string_view what) {
  const bool is_inside = u64{offset} + bytes <= shared.size();
  if (is_inside && offset % alignment == 0) return shared.data() + offset;
  throw Fault("{} {} at {}{}", is_inside ? "misaligned" : "out-of-bounds", what,
              describe(Space::shared, offset),
              is_inside ? fmt::format(", which must be a multiple of {}", alignment) : "");
}

Mbarrier& Block::mbarrier_at(u32 offset) {
  const std::byte* bytes = shared_at(offset, sizeof(u64), sizeof(u64), "mbarrier");
  const auto found = mbarriers.find(offset);
  const bool is_known = found != mbarriers.end();
  if (is_known && std::memcmp(bytes, &kMbarrierBytes, sizeof(u64)) == 0) return found->second;
  throw Fault("the mbarrier at {} {}", describe(Space::shared, offset),
              is_known ? "has been overwritten" : "is used before it is initialised");
}

Mbarrier& Block::initialise_mbarrier(u32 offset, u32 count) {
  std::memcpy(shared_at(offset, sizeof(u64), sizeof(u64), "mbarrier"), &kMbarrierBytes,
              sizeof(u64));
  mbarriers.erase(offset);
  return mbarriers.try_emplace(offset, *this, offset, count).first->second;
}

std::string Block::describe_wait(const Warp& warp) const {
  switch (warp.wait.what) {
    case Wait::For::mbarrier: {
      const auto found = mbarriers.find(warp.wait.address);
      return found == mbarriers.end() ? "an mbarrier that is gone" : found->second.describe();
    }
    case Wait::For::warpgroup: return "the other warps of its warpgroup to start the same products";
    case Wait::For::cluster: return "the other threads of its cluster to arrive";
    default:
      return fmt::format("registers, of which only {} are spare for one warp", spare_registers);
  }
}

}  // namespace ptxemu
