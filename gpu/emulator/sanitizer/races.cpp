#include "gpu/emulator/sanitizer/races.hpp"

#include <algorithm>
#include <cstring>

namespace ptxemu {
namespace {

bool is_same_step(const Stamp& a, const Stamp& b) {
  return a.warp == b.warp && a.time == b.time && a.step == b.step && a.lanes != 0;
}

/// Two accesses never race if the scope of each includes the other's thread. The manual calls them
/// morally strong.
bool are_atomic_together(const Stamp& a, const Stamp& b) {
  const bool one_block = block_of_actor(a.warp) == block_of_actor(b.warp);
  return std::min(a.scope(), b.scope()) >= (one_block ? Scope::block : Scope::device);
}

/// A guess may be stale without harm, so it is as good as an atomic read.
Scope scope_of(const Op& op) {
  return op.cas_role == CasRole::guess ? Scope::device : op.scope;
}

}  // namespace

/// One lane's access to one cell. It is passed by value to the rare paths, so that the usual one
/// can keep it in registers.
class RaceDetector::Visit {
 public:
  /// Atomic reads are kept apart, or they would displace the plain read that an atomic races with.
  template <Role Latest, Role Older>
  void read() const {
    check_last_write();
    check_updates();
    Stamp& last = page.at(Latest, cell);
    if (is_same_step(last, stamp)) {
      last.lanes |= stamp.lanes;
      return;
    }
    // Two reads that nothing orders: whoever writes next races with at least one. The older is kept
    // unless it is this warp's own, since the further apart they are, the less can come to order
    // them.
    if (unordered(last) != 0) {
      Stamp& other = page.at(Older, cell);
      if (unordered(other) == 0 || (other.warp == stamp.warp && other.warp != last.warp)) {
        other = last;
      }
    }
    last = stamp;
  }

  void write() const {
    Stamp& last = page.at(Role::write, cell);
    if (unordered(last) != 0 && is_harmless_repeat(*this, last)) {
      const Mask twins = is_same_step(last, stamp) ? last.lanes : 0;
      last = stamp;
      last.lanes |= twins;
      return;
    }
    check(Role::write);
    check_updates();
    check_reads();
    last = stamp;
  }

  void update() const {
    check_last_write();
    check_updates();
    check_reads();
    Stamp& kept = page.at(stamp.scope() == Scope::block ? Role::block_update : Role::update, cell);
    if (unordered(kept) == 0) kept = stamp;
  }

  [[nodiscard]] bool was_written() const {
    return page.get(Role::write, cell).lanes != 0 || page.get(Role::update, cell).lanes != 0 ||
           page.get(Role::block_update, cell).lanes != 0;
  }

  const RaceDetector& detector;
  const Accesses& accesses;
  Past past;
  Stamp stamp;
  int lane;
  ShadowPage& page;
  u32 cell;

 private:
  /// Those of an earlier access's lanes that are not ordered before this one.
  [[nodiscard]] Mask unordered(const Stamp& earlier) const {
    if (earlier.lanes == 0 || past.is_before_epoch(earlier.warp, earlier.time)) return 0;
    if (earlier.time == Stamp::kInFlight) return earlier.lanes;
    if (earlier.whole_warp() && earlier.warp == stamp.warp) return 0;
    return earlier.lanes & ~past.ordered_lanes(earlier.warp, earlier.time, lane);
  }

  void check(Role role) const {
    const Stamp& earlier = page.get(role, cell);
    if (earlier.lanes == 0 || are_atomic_together(earlier, stamp)) return;
    if (const Mask lanes = unordered(earlier); lanes != 0) report(*this, earlier, lanes);
  }

  /// Its lanes all wrote the same, so it is enough to come after one of them.
  void check_last_write() const {
    const Stamp& last = page.get(Role::write, cell);
    if (last.lanes != 0 && unordered(last) == last.lanes) report(*this, last, last.lanes);
  }

  void check_updates() const {
    if (!page.has_atomics) return;
    check(Role::update);
    check(Role::block_update);
  }

  void check_reads() const {
    check(Role::read);
    check(Role::other_read);
    if (!page.has_atomics) return;
    check(Role::atomic_read);
    check(Role::other_atomic_read);
  }

  [[gnu::noinline, gnu::cold]] static void report(Visit visit, Stamp earlier, Mask lanes) {
    earlier.lanes = lanes;
    visit.detector.report_({earlier, visit.stamp, visit.accesses.address[visit.lane]});
  }

  /// The bytes that the last write to a host address leaves there, or null if they are not known.
  [[nodiscard]] const std::byte* bytes_left_by(const Stamp& last, const std::byte* host) const {
    // The instruction's own writes have yet to be made.
    for (int other = lane; is_same_step(last, stamp) && other-- > 0;) {
      if (has_lane(accesses.lanes, other) && accesses.host[other] == accesses.host[lane]) {
        return accesses.data_of(other) + (host - accesses.host[lane]);
      }
    }
    if (!is_warp(last.warp)) return nullptr;
    if (last.time != Stamp::kInFlight) return host;
    const std::vector<PendingCopy>& copies =
        detector.warps_.at(last.warp % kActorsPerBlock)->copies;
    const auto copy = std::ranges::find_if(
        copies, [&](const PendingCopy& c) { return c.to <= host && host < c.to + c.bytes; });
    return copy == copies.end() ? nullptr : copy->data.data() + (host - copy->to);
  }

  /// Threads that store the same value at once, as with a sum that all of them hold, do no harm.
  /// If they made it from the old value, though, an update is lost.
  [[gnu::noinline]] static bool is_harmless_repeat(Visit v, const Stamp& last) {
    if (v.accesses.op->updates_in_place || v.detector.program_.ops[last.pc()].updates_in_place) {
      return false;
    }
    const u64 offset = (v.cell << v.page.shift()) - v.accesses.address[v.lane] % ShadowPage::kBytes;
    const std::byte* held = v.bytes_left_by(last, v.accesses.host[v.lane] + offset);
    return held != nullptr &&
           std::memcmp(held, v.accesses.data_of(v.lane) + offset, 1U << v.page.shift()) == 0;
  }
};

RaceDetector::RaceDetector(const Program& program, Report report, std::size_t shared_bytes)
    : program_(program),
      report_(std::move(report)),
      shared_(shared_bytes / ShadowPage::kBytes + 1) {}

void RaceDetector::start_block() {
  for (ShadowPage& page : shared_) page.clear();
}

template <void (RaceDetector::Visit::*Step)() const>
[[gnu::flatten]] Mask RaceDetector::visit_lanes(const Accesses& accesses, Mask lanes,
                                                const Past& past, Stamp stamp) {
  const Past own_past = past;
  const u32 bytes = accesses.bytes;
  const Space space = accesses.space;
  Mask unwritten = 0;
  for_each_lane(lanes, [&](int lane) {
    const u64 address = accesses.address[lane];
    ShadowPage& page = page_of(space, address);
    page.fit(bytes);
    if (stamp.scope() != Scope::none) page.has_atomics = true;
    stamp.lanes = Mask{1} << lane;
    const u32 first = address % ShadowPage::kBytes >> page.shift();
    const u32 end = first + (bytes >> page.shift());
    for (Visit visit{*this, accesses, own_past, stamp, lane, page, first}; visit.cell < end;
         ++visit.cell) {
      if (!visit.was_written()) unwritten |= stamp.lanes;
      (visit.*Step)();
    }
  });
  return unwritten;
}

Mask RaceDetector::access(const Accesses& accesses, Mask lanes, const Past& past) {
  const Op& op = *accesses.op;
  const bool reads = accesses.access == Access::read;
  const Stamp stamp{.warp = past.warp,
                    .time = accesses.access == Access::copy ? Stamp::kInFlight : past.now,
                    .step = Stamp::step_of(program_.pc_of(op), accesses.access, scope_of(op),
                                           reads && op.flow == Flow::aligned)};
  if (stamp.scope() == Scope::none) {
    return reads ? visit_lanes<&Visit::read<Role::read, Role::other_read>>(accesses, lanes, past,
                                                                           stamp)
                 : visit_lanes<&Visit::write>(accesses, lanes, past, stamp);
  }
  return reads ? visit_lanes<&Visit::read<Role::atomic_read, Role::other_atomic_read>>(
                     accesses, lanes, past, stamp)
               : visit_lanes<&Visit::update>(accesses, lanes, past, stamp);
}

void RaceDetector::land(u32 address, const PendingCopy& copy, const Past& past) {
  ShadowPage& page = page_of(Space::shared, address);
  for (u32 at = address; at < address + copy.bytes; at += 1U << page.shift()) {
    Stamp& last = page.at(Role::write, at % ShadowPage::kBytes >> page.shift());
    if (last.time == Stamp::kInFlight && last.warp == past.warp &&
        has_lane(last.lanes, copy.lane)) {
      last.time = past.now;
    }
  }
}

}  // namespace ptxemu
