#include "gpu/emulator/sanitizer/order.hpp"

#include <algorithm>

namespace ptxemu {
namespace {

using List = std::vector<Fact>;

u32 block_of(const Fact& fact) {
  return block_of_actor(fact.first_warp);
}

bool covers(const Fact& fact, u32 warp) {
  return warp - fact.first_warp < fact.warps;
}

bool implies(const Fact& a, const Fact& b) {
  return covers(a, b.first_warp) && a.warps >= b.warps && (b.lanes & ~a.lanes) == 0 &&
         b.time <= a.time;
}

void add(List& list, const Fact& fact) {
  const auto same = std::ranges::equal_range(list, block_of(fact), {}, block_of);
  if (std::ranges::any_of(same, [&](const Fact& old) { return implies(old, fact); })) return;
  const auto stale =
      std::ranges::remove_if(same, [&](const Fact& old) { return implies(fact, old); });
  list.insert(list.erase(stale.begin(), stale.end()), fact);
}

List copy_of(const Facts& facts) {
  return facts ? *facts : List{};
}

Facts share(List list) {
  return list.empty() ? nullptr : std::make_shared<const List>(std::move(list));
}

}  // namespace

Facts with_fact(const Facts& facts, const Fact& fact) {
  List list = copy_of(facts);
  add(list, fact);
  return share(std::move(list));
}

Mask Past::lanes_in(const List& facts, u32 other, u32 time) {
  Mask lanes = 0;
  for (const Fact& fact : std::ranges::equal_range(facts, block_of_actor(other), {}, block_of)) {
    if (covers(fact, other) && time < fact.time) lanes |= fact.lanes;
  }
  return lanes;
}

const Facts& Order::join(Memo& memo, const Facts& a, const Facts& b) {
  // NOLINTBEGIN(bugprone-return-const-ref-from-parameter): no caller gives a temporary
  if (!a || a == b) return b;
  if (!b) return a;
  // NOLINTEND(bugprone-return-const-ref-from-parameter)
  if (memo.a != a || memo.b != b) {
    List list = *a;
    for (const Fact& fact : *b) add(list, fact);
    memo = {a, b, share(std::move(list))};
  }
  return memo.result;
}

void Order::start_block(u64 number) {
  first_warp_ = static_cast<u32>(number * kActorsPerBlock);
  warps_with_facts_ = 0;
  floor_ = ++now_;
  block_flags_.fence = device_flags_.fence = 0;
  std::ranges::fill(known_, nullptr);
  block_flags_.published.clear();
}

void Order::arrive(Facts& meeting, u32 warp, Mask lanes) {
  List list = copy_of(meeting);
  const List* last = nullptr;
  for_each_lane(lanes, [&](int lane) {
    const List* own = known_[warp * kLanes + lane].get();
    if (own == nullptr || own == last) return;
    for (const Fact& fact : *own) add(list, fact);
    last = own;
  });
  add(list, {first_warp_ + warp, 1, lanes, ++now_});
  meeting = share(std::move(list));
}

void Order::leave(const Facts& meeting, u32 warp, Mask lanes) {
  for_each_lane(lanes, [&](int lane) { known_[warp * kLanes + lane] = meeting; });
  if (meeting) {
    warps_with_facts_ |= 1U << warp;
  } else if (lanes == kAllLanes) {
    warps_with_facts_ &= ~(1U << warp);
  }
}

void Order::publish(Facts& meeting, u32 warp, Mask lanes) {
  arrive(meeting, warp, lanes);
  meeting = with_fact(meeting, {first_warp_, kWarpsPerBlock, kAllLanes, floor_});
}

void Order::learn(const Facts& meeting, u32 warp, Mask lanes) {
  if (!meeting) return;
  Memo memo;
  for_each_lane(lanes, [&](int lane) {
    Facts& known = known_[warp * kLanes + lane];
    known = join(memo, known, meeting);
  });
  warps_with_facts_ |= 1U << warp;
}

Facts Order::known_by(u32 warp, Mask lanes) const {
  Facts all;
  const List* last = nullptr;
  for_each_lane(lanes, [&](int lane) {
    const Facts& own = known_[warp * kLanes + lane];
    if (own.get() == last) return;
    Memo memo;
    all = join(memo, all, own);
    last = own.get();
  });
  return all;
}

// Lanes that fence together are taken to do so for each other.
void Order::fence_proxy(Actor fenced, u32 warp, Mask lanes) {
  Facts before;
  publish(before, warp, lanes);
  List seen;
  for (Fact fact : *before) {
    if (!is_warp(fact.first_warp)) continue;
    fact.first_warp += u32(fenced);
    seen.push_back(fact);
  }
  learn(share(std::move(seen)), warp, lanes);
}

void Order::close_epoch(Facts& meeting) {
  floor_ = ++now_;
  List list = copy_of(meeting);
  std::erase_if(list,
                [&](const Fact& fact) { return fact.first_warp - first_warp_ < kWarpsPerBlock; });
  meeting = share(std::move(list));
}

void Order::fence(Scope scope) {
  block_flags_.fence = ++now_;
  if (scope == Scope::device) device_flags_.fence = now_;
}

void Order::release(const std::byte* flag, Scope scope, u32 warp, int lane) {
  release_to(block_flags_, flag, warp, lane);
  if (scope == Scope::device) release_to(device_flags_, flag, warp, lane);
}

void Order::acquire(const std::byte* flag, Scope scope, u32 warp, int lane) {
  acquire_from(block_flags_, flag, warp, lane);
  if (scope == Scope::device) acquire_from(device_flags_, flag, warp, lane);
}

void Order::release_to(Flags& flags, const std::byte* flag, u32 warp, int lane) {
  const u32 fence = flags.fence;
  if (fence == 0) return;
  const Facts& known = known_[warp * kLanes + lane];
  Offer& offer = flags.offer;
  if (offer.known != known || offer.warp != warp || offer.floor != floor_ || offer.fence != fence) {
    List list = copy_of(known);
    for (Fact& fact : list) fact.time = std::min(fact.time, fence);
    add(list, {first_warp_, kWarpsPerBlock, kAllLanes, std::min(floor_, fence)});
    add(list, {first_warp_ + warp, 1, kAllLanes, fence});
    offer = {known, warp, floor_, fence, share(std::move(list))};
  }
  Facts& published = flags.published[flag];
  published = join(flags.released, published, offer.facts);
}

void Order::acquire_from(Flags& flags, const std::byte* flag, u32 warp, int lane) {
  if (flags.published.empty()) return;
  const auto published = flags.published.find(flag);
  if (published == flags.published.end()) return;
  Facts& known = known_[warp * kLanes + lane];
  known = join(flags.acquired, known, published->second);
  warps_with_facts_ |= 1U << warp;
}

}  // namespace ptxemu
