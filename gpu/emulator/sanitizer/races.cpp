#include "gpu/emulator/sanitizer/races.hpp"

#include <algorithm>
#include <cstring>

namespace ptxemu {
namespace {

bool is_same_step(const Stamp& a, const Stamp& b) {
  return a.lanes != 0 && a.warp == b.warp && a.time == b.time && a.pc == b.pc;
}

/// Two accesses never race if the scope of each includes the other's thread. The manual calls them
/// morally strong.
bool are_atomic_together(const Stamp& a, const Stamp& b) {
  const bool one_block = a.warp / kWarpsPerBlock == b.warp / kWarpsPerBlock;
  return std::min(a.scope, b.scope) >= (one_block ? Scope::block : Scope::device);
}

/// A guess may be stale without harm, so it is as good as an atomic read.
Scope scope_of(const Op& op) {
  return op.cas_role == CasRole::guess ? Scope::device : op.scope;
}

}  // namespace

void RaceDetector::Page::clear() {
  has_atomics_ = false;
  shift_ = kFirstShift;
  for (std::vector<Stamp>& stamps : roles_) stamps.clear();
}

void RaceDetector::Page::fit(u32 bytes) {
  const u32 shift = std::countr_zero(bytes);
  if (shift >= shift_) [[likely]] {
    return;
  }
  for (std::vector<Stamp>& stamps : roles_) {
    if (stamps.empty()) continue;
    stamps.resize(kBytes >> shift);
    for (std::size_t cell = stamps.size(); cell-- > 0;) {
      stamps[cell] = stamps[cell >> (shift_ - shift)];
    }
  }
  shift_ = shift;
}

Stamp& RaceDetector::Page::at(Role role, u32 cell) {
  std::vector<Stamp>& stamps = roles_[static_cast<u8>(role)];
  if (stamps.empty()) stamps.resize(kBytes >> shift_);
  return stamps[cell];
}

RaceDetector::RaceDetector(const Order& order, const BlockState& block, Report report)
    : order_(order),
      block_(block),
      report_(std::move(report)),
      shared_(block.shared.size() / Page::kBytes + 1) {}

void RaceDetector::start_block() {
  for (Page& page : shared_) page.clear();
}

RaceDetector::Page& RaceDetector::page_of(Space space, u64 address) {
  const u64 index = address / Page::kBytes;
  if (space == Space::shared) return shared_[index];
  if (last_global_.first != index) last_global_ = {index, &global_[index]};
  return *last_global_.second;
}

Mask RaceDetector::unordered(const Stamp& earlier, const Visit& visit) const {
  if (earlier.lanes == 0 || earlier.time == Stamp::kInFlight) return earlier.lanes;
  if (earlier.whole_warp && earlier.warp == visit.stamp.warp) return 0;
  return earlier.lanes &
         ~order_.ordered_lanes(earlier.warp, earlier.time, visit.warp, visit.touch.lane);
}

void RaceDetector::check(Role role, const Visit& visit) const {
  Stamp earlier = visit.page.get(role, visit.cell);
  if (earlier.lanes == 0 || are_atomic_together(earlier, visit.stamp)) return;
  earlier.lanes = unordered(earlier, visit);
  if (earlier.lanes != 0) report_(earlier, visit.stamp, visit.touch);
}

/// Its lanes all wrote the same, so it is enough to come after one of them.
void RaceDetector::check_last_write(const Visit& visit) const {
  const Stamp last = visit.page.get(Role::write, visit.cell);
  if (last.lanes != 0 && unordered(last, visit) == last.lanes) {
    report_(last, visit.stamp, visit.touch);
  }
}

void RaceDetector::check_updates(const Visit& visit) const {
  if (!visit.page.has_atomics()) return;
  check(Role::update, visit);
  check(Role::block_update, visit);
}

void RaceDetector::check_reads(const Visit& visit) const {
  check(Role::read, visit);
  check(Role::other_read, visit);
  if (!visit.page.has_atomics()) return;
  check(Role::atomic_read, visit);
  check(Role::other_atomic_read, visit);
}

bool RaceDetector::repeats(const Stamp& earlier, const Visit& visit) const {
  const std::byte* held = visit.touch.host + visit.offset;
  if (earlier.time == Stamp::kInFlight) {
    const std::vector<PendingCopy>& copies = warps_.at(earlier.warp % kWarpsPerBlock)->copies;
    const auto copy = std::ranges::find_if(
        copies, [&](const PendingCopy& c) { return c.to <= held && held < c.to + c.bytes; });
    if (copy == copies.end()) return false;
    held = copy->data.data() + (held - copy->to);
  }
  return std::memcmp(held, visit.touch.data + visit.offset, 1U << visit.page.shift()) == 0;
}

void RaceDetector::remember_read(Role latest, Role older, const Visit& visit) const {
  Stamp& last = visit.page.at(latest, visit.cell);
  if (is_same_step(last, visit.stamp)) {
    last.lanes |= visit.stamp.lanes;
    return;
  }
  // Two reads that nothing orders: whoever writes next races with at least one. The older is kept
  // unless it is this warp's own, since the further apart they are, the less can come to order
  // them.
  if (unordered(last, visit) != 0) {
    Stamp& other = visit.page.at(older, visit.cell);
    if (unordered(other, visit) == 0 ||
        (other.warp == visit.stamp.warp && other.warp != last.warp)) {
      other = last;
    }
  }
  last = visit.stamp;
}

/// Atomic reads are kept apart, or they would displace the plain read that an atomic races with.
void RaceDetector::read(const Visit& visit) const {
  check_last_write(visit);
  check_updates(visit);
  const bool plain = visit.stamp.scope == Scope::none;
  remember_read(plain ? Role::read : Role::atomic_read,
                plain ? Role::other_read : Role::other_atomic_read, visit);
}

void RaceDetector::write(const Visit& visit) const {
  Stamp& last = visit.page.at(Role::write, visit.cell);
  // Threads that store the same value at once, as with a sum that all of them hold, do no harm.
  // If they made it from the old value, though, an update is lost.
  if (unordered(last, visit) != 0 && repeats(last, visit) &&
      !block_.program.ops[visit.stamp.pc].updates_in_place &&
      !block_.program.ops[last.pc].updates_in_place) {
    const Mask twins = is_same_step(last, visit.stamp) ? last.lanes : 0;
    last = visit.stamp;
    last.lanes |= twins;
    return;
  }
  check(Role::write, visit);
  check_updates(visit);
  check_reads(visit);
  last = visit.stamp;
}

void RaceDetector::update(const Visit& visit) const {
  check_last_write(visit);
  check_updates(visit);
  check_reads(visit);
  const Role role = visit.stamp.scope == Scope::block ? Role::block_update : Role::update;
  Stamp& kept = visit.page.at(role, visit.cell);
  if (unordered(kept, visit) == 0) kept = visit.stamp;
}

[[gnu::flatten]] bool RaceDetector::access(const Warp& warp, const Touch& touch, u32 pc) {
  const Op& op = block_.program.ops[pc];
  const bool reads = touch.access == Access::read;
  warps_[warp.index] = &warp;
  Page& page = page_of(touch.space, touch.address);
  page.fit(touch.bytes);
  const Scope scope = scope_of(op);
  if (scope != Scope::none) page.note_atomic();

  Visit visit{touch,
              {.warp = order_.first_warp() + warp.index,
               .lanes = Mask{1} << touch.lane,
               .time = touch.access == Access::copy ? Stamp::kInFlight : order_.now(),
               .pc = pc,
               .access = touch.access,
               .scope = scope,
               .whole_warp = reads && op.flow == Flow::aligned},
              warp.index,
              page,
              static_cast<u32>(touch.address % Page::kBytes) >> page.shift(),
              0};
  bool written = true;
  for (; visit.offset < touch.bytes; visit.offset += 1U << page.shift(), ++visit.cell) {
    written = written && (page.get(Role::write, visit.cell).lanes != 0 ||
                          page.get(Role::update, visit.cell).lanes != 0 ||
                          page.get(Role::block_update, visit.cell).lanes != 0);
    if (reads) {
      read(visit);
    } else if (scope != Scope::none) {
      update(visit);
    } else {
      write(visit);
    }
  }
  return written;
}

void RaceDetector::land(const Warp& warp, const PendingCopy& copy) {
  const auto address = static_cast<u32>(copy.to - block_.shared.data());
  Page& page = page_of(Space::shared, address);
  for (u32 at = address; at < address + copy.bytes; at += 1U << page.shift()) {
    Stamp& last = page.at(Role::write, at % Page::kBytes >> page.shift());
    if (last.time == Stamp::kInFlight && last.warp == order_.first_warp() + warp.index &&
        has_lane(last.lanes, copy.lane)) {
      last.time = order_.now();
    }
  }
}

}  // namespace ptxemu
