#include "gpu/emulator/async/bulk_copy.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/emulator/async/small_copies.hpp"
#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

/// Gathers the accesses of a copy to global memory, 32 of one size at a time.
class Batch {
 public:
  Batch(Warp& warp, Accesses like, u32 bytes) : warp_(warp), accesses_(std::move(like)) {
    accesses_.space = Space::global;
    accesses_.bytes = accesses_.alignment = bytes;
    accesses_.data = data_.data();
  }

  /// `own` is where the bytes come from, or go to.
  void add(u64 address, std::byte* own) {
    accesses_.address[count_] = address;
    own_[count_] = own;
    if (accesses_.access != Access::read) {
      copy_bytes(accesses_.data_of(count_), own, accesses_.bytes);
    }
    if (++count_ == kLanes) flush();
  }

  void flush() {
    if (count_ == 0) return;
    accesses_.lanes = kAllLanes >> (kLanes - count_);
    perform(warp_, accesses_);
    for (int n = 0; n < count_ && accesses_.access == Access::read; ++n) {
      copy_bytes(own_[n], accesses_.host[n], accesses_.bytes);
    }
    count_ = 0;
  }

 private:
  Warp& warp_;
  Accesses accesses_;
  LaneData data_{};
  std::array<std::byte*, kLanes> own_{};
  int count_ = 0;
};

/// Moves those bytes of each piece that lie inside the tensor, between global memory and `data`.
void transfer(Warp& warp, const Accesses& like, const Extent& extent, std::byte* data) {
  const u32 element = bytes_of(extent.element);
  Batch whole(warp, like, kPieceBytes);
  Batch single(warp, like, element);
  for (const auto& [address, bytes] : extent.pieces) {
    if (bytes == kPieceBytes && like.access != Access::atomic) {
      whole.add(address, data);
    } else {
      for (u32 at = 0; at < bytes; at += element) single.add(address + at, data + at);
    }
    data += kPieceBytes;
  }
  whole.flush();
  single.flush();
}

/// The fault belongs to the instruction that starts a copy, however late that lands.
void check_bounds(const Warp& warp, int lane, const Extent& extent, Access access) {
  const GlobalMemory& memory = warp.block->global;
  for (const auto& [address, bytes] : extent.pieces) {
    const bool is_inside = memory.find(address, bytes) != nullptr;
    if (bytes == 0 || (is_inside && address % kPieceBytes == 0)) continue;
    throw Fault("{} {} by a bulk copy at {}", is_inside ? "misaligned" : "out-of-bounds",
                name_of(access), memory.describe(address))
        .in_lane(lane);
  }
}

/// The manual does not say how a load rounds to tf32. This goes to nearest, with ties to even.
void round_to_tf32(std::span<std::byte> data) {
  for (std::size_t at = 0; at < data.size(); at += sizeof(u32)) {
    u32 bits = 0;
    std::memcpy(&bits, &data[at], sizeof bits);
    if (!std::isnan(std::bit_cast<float>(bits))) {
      bits = (bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU;
    }
    std::memcpy(&data[at], &bits, sizeof bits);
  }
}

}  // namespace

std::vector<u64> places_of(Block& block, u32 offset, const Extent& extent) {
  block.shared_at(offset, u32(extent.pieces.size()) * kPieceBytes, extent.alignment, "bulk copy");
  std::vector<u64> places(extent.pieces.size());
  for (u32 n = 0; n < places.size(); ++n) {
    places[n] = swizzled(offset + n * kPieceBytes, extent.swizzle_width);
  }
  if (!places.empty()) block.shared_at(u32(std::ranges::max(places)), kPieceBytes, 1, "bulk copy");
  return places;
}

std::shared_ptr<const Issue> send(const Warp& warp, int lane, const Target& target,
                                  Delivery delivery) {
  Block& block = *target.block;
  Mbarrier& barrier = block.mbarrier_at(target.mbarrier);
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    const Party party = party_of(warp, *delivery.op, Mask{1} << lane);
    Issue issue = watch->issue(party, barrier.history, block_of(warp).rank);
    issue.is_by_async_proxy = delivery.is_by_async_proxy;
    delivery.issue = std::make_shared<Issue>(std::move(issue));
    watch_of(block)->access(*delivery.issue,
                            delivery.update != nullptr ? Access::atomic : Access::write,
                            delivery.places, delivery.piece_bytes);
  }
  if (delivery.update == nullptr) {
    for (const u64 place : delivery.places) {
      std::fill_n(block.shared.data() + place, delivery.piece_bytes, byte_of(Poison::nan));
    }
  }
  std::shared_ptr<const Issue> issue = delivery.issue;
  barrier.deliver(std::move(delivery));
  return issue;
}

void start_load(Warp& warp, const Op& op, int lane, const Extent& from,
                std::span<const Target> targets) {
  check_bounds(warp, lane, from, Access::read);
  const auto data = std::make_shared<std::vector<std::byte>>(
      from.pieces.size() * kPieceBytes, byte_of(from.fills_with_nan ? Poison::nan : Poison::zero));
  Accesses reads(op, Access::read, kPieceBytes, 0);
  for (const Target& target : targets) {
    auto issue =
        send(warp, lane, target,
             {.places = places_of(*target.block, target.offset, from), .data = data, .op = &op});
    // Its own block is the one most likely to wait for the copy before it changes the source.
    if (!reads.issue || target.block == warp.block) reads.issue = std::move(issue);
  }
  transfer(warp, reads, from, data->data());
  if (from.element == Type::tf32) round_to_tf32(*data);
}

void BulkStores::start(Warp& warp, const Op& op, Mask lanes, u32 offset, Extent to,
                       AtomicUpdate update) {
  const int lane = std::countr_zero(lanes);
  check_bounds(warp, lane, to, Access::write);
  std::vector<u64> places = places_of(block_of(warp), offset, to);
  unread_.push_back({&op, lanes, committed_[lane], std::move(places), std::move(to), update});
  AsyncWatch* const watch = watch_of(*warp.block);
  if (watch == nullptr) return;

  Store& store = unread_.back();
  const Party party = party_of(warp, op, lanes);
  store.reading = std::make_shared<Issue>(watch->issue(party, Actor::store_reads, warp.index));
  store.writing = std::make_shared<Issue>(watch->issue(party, Actor::store_writes, warp.index));
  // What lies outside the tensor need not have been written.
  std::vector<u64> used;
  for (std::size_t n = 0; n < store.places.size(); ++n) {
    if (store.to.pieces[n].bytes != 0) used.push_back(store.places[n]);
  }
  watch->access(*store.reading, Access::read, used, kPieceBytes);
}

void BulkStores::commit(Mask lanes) {
  for_each_lane(lanes, [&](int lane) { ++committed_[lane]; });
}

void BulkStores::wait(Warp& warp, const Op& op, Mask lanes, u32 pending, bool only_reads) {
  AsyncWatch* const watch = watch_of(*warp.block);
  const auto is_due = [&](const Store& store) {
    return (store.lanes & lanes) != 0 &&
           committed_[std::countr_zero(store.lanes)] - store.group > pending;
  };
  for (auto store = unread_.begin(); store != unread_.end();) {
    if (!is_due(*store)) {
      ++store;
      continue;
    }
    read(warp, *store);
    // Kernels order their sums by semaphores that follow this wait, and get the same bits each
    // time.
    if (store->update != nullptr) write(warp, *store);
    if (watch != nullptr) watch->await(party_of(warp, op, store->lanes & lanes), *store->reading);
    unfinished_.splice(unfinished_.end(), unread_, store++);
  }
  if (only_reads) return;
  unfinished_.remove_if([&](Store& store) {
    if (!is_due(store)) return false;
    write(warp, store);
    if (watch != nullptr) watch->await(party_of(warp, op, store.lanes & lanes), *store.writing);
    return true;
  });
}

void BulkStores::finish(Warp& warp) {
  for (Store& store : unread_) {
    if (store.reading) watch_of(*warp.block)->abandon(*store.reading);
    read(warp, store);
  }
  unfinished_.splice(unfinished_.end(), unread_);
  for (Store& store : unfinished_) write(warp, store);
}

void BulkStores::read(Warp& warp, Store& store) {
  store.data.resize(store.places.size() * kPieceBytes);
  std::byte* to = store.data.data();
  for (const u64 place : std::exchange(store.places, {})) {
    to = std::copy_n(warp.block->shared.data() + place, kPieceBytes, to);
  }
}

void BulkStores::write(Warp& warp, Store& store) {
  Accesses writes(*store.op, store.update != nullptr ? Access::atomic : Access::write, kPieceBytes,
                  0);
  writes.update = store.update;
  writes.issue = store.writing;
  transfer(warp, writes, std::exchange(store.to, {}), std::exchange(store.data, {}).data());
}

}  // namespace ptxemu
