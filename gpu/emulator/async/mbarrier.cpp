#include "gpu/emulator/async/mbarrier.hpp"

#include "gpu/emulator/async/small_copies.hpp"
#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

constexpr s64 kCountLimit = 1 << 20;

s64 bytes_of(const Delivery& delivery) {
  return std::ssize(delivery.places) * delivery.piece_bytes;
}

}  // namespace

Mbarrier::Mbarrier(Block& block, u32 offset, u32 count)
    : block_(block), offset_(offset), expected_(count), pending_(count) {
  check_range(count, "arrivals");
}

std::string Mbarrier::name() const {
  return fmt::format("the mbarrier at {}", block_.describe(Space::shared, offset_));
}

void Mbarrier::check_range(s64 count, std::string_view of) const {
  if (std::abs(count) >= kCountLimit) throw Fault("{} cannot count {} {}", name(), count, of);
}

void Mbarrier::expect_bytes(const Warp& warp, const Op& op, int lane, s64 bytes) {
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    watch->use(history, party_of(warp, op, Mask{1} << lane));
  }
  if (bytes > 0) settle();
  check_range(bytes_ += bytes, "bytes");
  ++block_.events;
  if (bytes < 0) complete_if_due();
}

u64 Mbarrier::arrive(const Warp& warp, const Op& op, Mask lanes, u32 count, bool drops) {
  settle();
  const u64 state = u64{phase_} << 32 | u32(pending_);
  AsyncWatch* const watch = watch_of(*warp.block);
  if (watch != nullptr) watch->arrive(history, party_of(warp, op, lanes));
  for_each_lane(lanes, [&](int lane) {
    settle();
    if (count > pending_) {
      throw Fault("{} gets more arrivals than the {} that it expects", name(), expected_)
          .in_lane(lane);
    }
    pending_ -= count;
    if (drops) expected_ -= count;
    complete_if_due();
  });
  ++block_.events;
  return state;
}

void Mbarrier::arrive_after_copies(Warp& warp, const Op& op, Mask lanes, bool adds_arrivals) {
  if (AsyncWatch* watch = watch_of(*warp.block)) watch->use(history, party_of(warp, op, lanes));
  settle();
  if (adds_arrivals) check_range(pending_ += std::popcount(lanes), "arrivals");
  arrivals_in_flight_ += std::popcount(lanes);
  copy_arrivals_.push_back({&warp, &op, lanes, warp.copy_arrivals++});
  ++block_.events;
}

void Mbarrier::deliver(Delivery delivery) {
  bytes_in_flight_ += bytes_of(delivery);
  deliveries_.push_back(std::move(delivery));
  ++block_.events;
}

bool Mbarrier::test(const Warp& warp, const Op& op, Mask lanes, u32 parity) {
  if (parity == phase_ % 2) settle();
  const bool has_completed = parity != phase_ % 2;
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    const Party party = party_of(warp, op, lanes);
    has_completed ? watch->pass(history, party) : watch->use(history, party);
  }
  return has_completed;
}

void Mbarrier::settle() {
  if (expected_ == 0 || pending_ > arrivals_in_flight_ || bytes_ > bytes_in_flight_) return;
  while (pending_ > 0) {
    land(copy_arrivals_.front());
    copy_arrivals_.pop_front();
  }
  const s64 expected_bytes = bytes_;
  while (bytes_ > 0) {
    land(deliveries_.front());
    deliveries_.pop_front();
  }
  if (pending_ < 0) {
    throw Fault("{} gets more arrivals than the {} that it expects", name(), expected_);
  }
  if (bytes_ < 0 && expected_bytes > 0) {
    throw Fault("{} expects {} bytes, and its copies bring {}", name(), expected_bytes,
                expected_bytes - bytes_);
  }
  complete_if_due();
}

void Mbarrier::land(const CopyArrival& arrival) {
  Warp& warp = *arrival.warp;
  land_copies(warp, arrival.lanes,
              [&](const PendingCopy& copy) { return copy.arrivals <= arrival.number; });
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    watch->arrive(history, party_of(warp, *arrival.op, arrival.lanes));
  }
  pending_ -= std::popcount(arrival.lanes);
  arrivals_in_flight_ -= std::popcount(arrival.lanes);
}

void Mbarrier::land(const Delivery& delivery) {
  const std::byte* from = delivery.data->data();
  for (const u64 place : delivery.places) {
    std::byte* const to = block_.shared.data() + place;
    if (delivery.update == nullptr) {
      copy_bytes(to, from, delivery.piece_bytes);
    } else {
      std::array<std::byte, 2 * sizeof(u64)> operands{};
      std::memcpy(operands.data(), from, delivery.piece_bytes);
      delivery.update(*delivery.op, Space::shared, to, operands.data());
    }
    from += delivery.piece_bytes;
  }
  bytes_ -= bytes_of(delivery);
  bytes_in_flight_ -= bytes_of(delivery);
  if (delivery.issue) AsyncWatch::land(history, *delivery.issue);
}

void Mbarrier::complete_if_due() {
  if (pending_ != 0 || bytes_ != 0) return;
  ++phase_;
  pending_ = expected_;
  ++block_.events;
  if (AsyncWatch* watch = watch_of(block_)) watch->complete(history, name());
}

const Issue* Mbarrier::oldest_delivery() const {
  return deliveries_.empty() ? nullptr : deliveries_.front().issue.get();
}

std::string Mbarrier::describe() const {
  const s64 arrivals = std::max<s64>(pending_ - arrivals_in_flight_, 0);
  const s64 bytes = std::max<s64>(bytes_ - bytes_in_flight_, 0);
  return fmt::format("phase {} of {}, which lacks {} of its {} arrivals and {} bytes", phase_,
                     name(), arrivals, expected_, bytes);
}

}  // namespace ptxemu
