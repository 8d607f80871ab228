#include "gpu/emulator/sanitizer/order.hpp"

#include <algorithm>

namespace ptxemu {
namespace {

using List = std::vector<Fact>;

u32 block_of(const Fact& fact) {
  return fact.first_warp / kWarpsPerBlock;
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

Mask Order::lanes_in(const List& facts, u32 warp, u32 time) {
  Mask lanes = 0;
  for (const Fact& fact : std::ranges::equal_range(facts, warp / kWarpsPerBlock, {}, block_of)) {
    if (covers(fact, warp) && time < fact.time) lanes |= fact.lanes;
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

void Order::start_block() {
  if (now_ != 0) first_warp_ += kWarpsPerBlock;
  floor_ = ++now_;
  block_fence_ = device_fence_ = 0;
  std::ranges::fill(known_, nullptr);
  shared_flags_.clear();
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
}

void Order::close_epoch(Facts& meeting) {
  floor_ = ++now_;
  List list = copy_of(meeting);
  std::erase_if(list, [&](const Fact& fact) { return fact.first_warp >= first_warp_; });
  meeting = share(std::move(list));
}

void Order::fence(bool whole_device) {
  block_fence_ = ++now_;
  if (whole_device) device_fence_ = now_;
}

void Order::release(const std::byte* flag, bool global, u32 warp, int lane) {
  const u32 fence = global ? device_fence_ : block_fence_;
  if (fence == 0) return;
  const Facts& known = known_[warp * kLanes + lane];
  if (offer_.known != known || offer_.warp != warp || offer_.floor != floor_ ||
      offer_.fence != fence) {
    List list = copy_of(known);
    for (Fact& fact : list) fact.time = std::min(fact.time, fence);
    add(list, {first_warp_, kWarpsPerBlock, kAllLanes, std::min(floor_, fence)});
    add(list, {first_warp_ + warp, 1, kAllLanes, fence});
    offer_ = {known, warp, floor_, fence, share(std::move(list))};
  }
  Facts& published = (global ? global_flags_ : shared_flags_)[flag];
  published = join(released_, published, offer_.facts);
}

void Order::acquire(const std::byte* flag, bool global, u32 warp, int lane) {
  const auto& flags = global ? global_flags_ : shared_flags_;
  if (flags.empty()) return;
  const auto published = flags.find(flag);
  if (published == flags.end()) return;
  Facts& known = known_[warp * kLanes + lane];
  known = join(acquired_, known, published->second);
}

}  // namespace ptxemu
