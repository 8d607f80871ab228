#include "gpu/emulator/sanitizer/async_watch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {
namespace {

constexpr u32 kBarrierActors = kActorsPerBlock - u32(Actor::mbarrier);

bool holds(const Facts& facts, const Event& event) {
  return facts && Past::lanes_in(*facts, event.warp, event.time) != 0;
}

Event start_of(const Issue& work) {
  return {work.warp, work.lanes, work.pc, work.time};
}

Fact end_of(const Issue& work, Mask lanes) {
  return {work.actor, 1, lanes, work.actor_time + 1};
}

}  // namespace

void AsyncWatch::start_block() {
  barrier_actors_.clear();
  visitors_.clear();
  maps_.clear();
}

Event AsyncWatch::now(const Party& party) const {
  const Past past = s_.order_.past_of(party.warp);
  return {past.warp, party.lanes, party.pc, past.now};
}

bool AsyncWatch::comes_after(const Party& party, const Event& event) const {
  const Past past = s_.order_.past_of(party.warp);
  if (past.is_before_epoch(event.warp, event.time)) return true;
  bool all = true;
  for_each_lane(party.lanes, [&](int lane) {
    all &= (past.ordered_lanes(event.warp, event.time, lane) & event.lanes) != 0;
  });
  return all;
}

void AsyncWatch::report(HazardKind kind, std::string_view message,
                        std::initializer_list<std::pair<std::string_view, Event>> sites) {
  const HazardKey key{kind, sites.begin()->second.pc,
                      sites.size() > 1 ? std::prev(sites.end())->second.pc : kNowhere};
  s_.report(key, [&] {
    Hazard hazard{kind, std::string(message)};
    for (const auto& [action, event] : sites) {
      hazard.sites.push_back(s_.global_.findings.site(action, event.warp, event.lanes, event.pc));
    }
    return hazard;
  });
}

void AsyncWatch::report(HazardKind kind, std::string_view message, const Party& party,
                        u32 earlier) {
  report(kind, message,
         {{"earlier", now({party.warp, party.lanes, earlier})}, {"later", now(party)}});
}

void AsyncWatch::initialise(BarrierHistory& barrier, u32 offset, const Party& party) {
  const u32 index = barrier_actors_.try_emplace(offset, barrier_actors_.size()).first->second;
  barrier = {.owner = this,
             .actor = s_.order_.first_warp() + u32(Actor::mbarrier) + index % kBarrierActors,
             .initialised = now(party)};
}

void AsyncWatch::use(const BarrierHistory& barrier, const Party& party) {
  if (barrier.owner != this) visit(*barrier.owner, party);
  if (comes_after(party, barrier.initialised)) return;
  report(HazardKind::race,
         "an mbarrier is used, and no barrier orders that after its mbarrier.init",
         {{"init", barrier.initialised}, {"use", now(party)}});
}

void AsyncWatch::arrive(BarrierHistory& barrier, const Party& party) {
  use(barrier, party);
  barrier.last_arrival = now(party);
  publish(barrier.gathered, party);
}

void AsyncWatch::land(BarrierHistory& barrier, const Issue& copy) {
  barrier.gathered = with_fact(barrier.gathered, end_of(copy, kAllLanes));
  // A thread may start a copy and never arrive. Those who see it land still come after its start.
  barrier.gathered = with_fact(barrier.gathered, {copy.warp, 1, copy.lanes, copy.time});
}

// A wait knows a phase only by its parity, so one that comes two phases late sees the wrong one.
void AsyncWatch::complete(BarrierHistory& barrier, std::string_view name) {
  if (barrier.completed && barrier.passed.empty()) {
    report(HazardKind::synchronisation,
           fmt::format("{} completes a phase before any thread has seen the last one", name),
           {{"arrives", barrier.last_arrival}});
  }
  for (const Event& wait : barrier.passed) {
    if (holds(barrier.gathered, wait)) continue;
    report(HazardKind::synchronisation,
           fmt::format("{} may complete its next phase before a thread has seen this one", name),
           {{"waits", wait}, {"arrives", barrier.last_arrival}});
  }
  barrier.passed.clear();
  barrier.completed = barrier.gathered;
}

void AsyncWatch::pass(BarrierHistory& barrier, const Party& party) {
  use(barrier, party);
  const Event wait = now(party);
  std::erase_if(barrier.passed, [&](const Event& other) { return other.warp == wait.warp; });
  barrier.passed.push_back(wait);
  learn(barrier.completed, party);
}

void AsyncWatch::publish(Facts& meeting, const Party& party) {
  s_.order_.publish(meeting, party.warp, party.lanes);
}

void AsyncWatch::learn(const Facts& meeting, const Party& party) {
  s_.order_.learn(meeting, party.warp, party.lanes);
}

Issue AsyncWatch::issue(const Party& party, Actor kind, u32 index) const {
  Order& order = s_.order_;
  const Past past = order.past_of(party.warp);
  const u32 time = order.tick();
  return {.pc = party.pc,
          .warp = past.warp,
          .lanes = party.lanes,
          .floor = past.floor,
          .time = time,
          .known = order.known_by(party.warp, party.lanes),
          .actor = order.first_warp() + u32(kind) + index,
          .actor_lanes = party.lanes,
          .actor_time = time};
}

Issue AsyncWatch::issue(const Party& party, const BarrierHistory& barrier, u32 rank) {
  use(barrier, party);
  Issue copy = issue(party, Actor::mbarrier, 0);
  copy.actor = barrier.actor;
  copy.actor_lanes = rank * kMostThreads + party.warp * kLanes + std::countr_zero(party.lanes) + 1;
  return copy;
}

void AsyncWatch::await(const Party& party, const Issue& work) {
  learn(with_fact(nullptr, end_of(work, work.actor_lanes)), party);
}

void AsyncWatch::await_product(const Party& party, std::span<const Issue* const> issues) {
  std::vector<Fact> facts{end_of(*issues.front(), kAllLanes)};
  for (const Issue* issue : issues) facts.push_back({issue->warp, 1, kAllLanes, issue->time});
  learn(std::make_shared<const std::vector<Fact>>(std::move(facts)), party);
}

void AsyncWatch::access(const Issue& work, Access kind, std::span<const u64> pieces, u32 bytes) {
  const std::optional<u64> unwritten = s_.races_.access(work, kind, Space::shared, pieces, bytes);
  if (!unwritten || kind == Access::write) return;
  report(HazardKind::uninitialised,
         "nothing had been written at " + s_.block_.describe(Space::shared, *unwritten),
         {{name_of(kind), start_of(work)}});
}

void AsyncWatch::abandon(const Issue& work) {
  report(
      HazardKind::memory,
      "a block exits while a bulk copy may still use its shared memory, since nothing waits for it",
      {{"copy", start_of(work)}});
}

void AsyncWatch::visit(AsyncWatch& host, const Party& party) {
  const Event event = now(party);
  host.visitors_[{event.warp, event.lanes}] = event;
  const u32 block = block_of_actor(host.s_.order_.first_warp());
  const Facts known = s_.order_.known_by(party.warp, party.lanes);
  const auto is_of_host = [&](const Fact& fact) {
    return block_of_actor(fact.first_warp) == block;
  };
  if (known && std::ranges::any_of(*known, is_of_host)) return;
  report(HazardKind::memory,
         "another block's shared memory is used, and no barrier shows that the block has started",
         {{"use", event}});
}

void AsyncWatch::check_visitors() {
  for (const auto& [who, event] : visitors_) {
    bool is_over = false;
    for (u32 warp = 0; warp < s_.warps_ && !is_over; ++warp) {
      is_over = holds(s_.order_.known_by(warp, kAllLanes), event);
    }
    if (is_over) continue;
    report(HazardKind::memory,
           "another block's shared memory is used, and nothing keeps that block from exiting first",
           {{"use", event}});
  }
}

void AsyncWatch::fence_proxy(const Party& party, bool of_shared, bool of_global) {
  if (of_shared) s_.order_.fence_proxy(Actor::shared_fenced, party.warp, party.lanes);
  if (of_global) s_.order_.fence_proxy(Actor::global_fenced, party.warp, party.lanes);
}

void AsyncWatch::sync_warp(u32 warp) {
  s_.sync_warp(warp, kAllLanes);
}

void AsyncWatch::edit_map(u64 address, const Party& party) {
  maps_[address] = {now(party)};
}

void AsyncWatch::release_maps() {
  for (auto& [address, map] : maps_) map.is_released = true;
}

void AsyncWatch::acquire_map(u64 address) {
  const auto map = maps_.find(address);
  if (map != maps_.end() && map->second.is_released) maps_.erase(map);
}

void AsyncWatch::use_map(u64 address, const Party& party) {
  const auto map = maps_.find(address);
  if (map == maps_.end()) return;
  report(
      HazardKind::race,
      fmt::format("a tensor map is edited and then used, with no fence.proxy.tensormap that {} it",
                  map->second.is_released ? "acquires" : "releases"),
      {{"write", map->second.edit}, {"read", now(party)}});
}

}  // namespace ptxemu
