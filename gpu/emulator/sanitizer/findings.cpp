#include "gpu/emulator/sanitizer/findings.hpp"

#include <fmt/format.h>

#include "gpu/emulator/sanitizer/site.hpp"

namespace ptxemu {
namespace {

bool is_of(Actor kind, Actor next, const Stamp& stamp) {
  const u32 number = stamp.warp % kActorsPerBlock;
  return u32(kind) <= number && number < u32(next);
}

bool is_delivery(const Stamp& stamp) {
  return stamp.warp % kActorsPerBlock >= u32(Actor::mbarrier);
}

/// For a race in which asynchronous work takes part.
std::string_view why_work_races(const Race& race) {
  const Stamp& earlier = race.earlier;
  if (race.lacks_only_proxy_fence) {
    return earlier.access() == Access::read ? "a bulk copy overwrites what a thread has read, with "
                                              "no fence.proxy.async between them"
                                            : "a thread's write is followed by a bulk copy or a "
                                              "wgmma, with no fence.proxy.async between them";
  }
  if (is_delivery(earlier)) {
    return "it is used before the mbarrier of a bulk copy is seen to complete";
  }
  if (is_of(Actor::warpgroup, Actor::mbarrier, earlier)) {
    return "an operand of a wgmma is overwritten before the wait for that product";
  }
  if (is_of(Actor::store_reads, Actor::store_writes, earlier)) {
    return "the source of a bulk store is overwritten before the wait for that store";
  }
  return is_warp(earlier.warp)
             ? "a bulk copy or a wgmma uses it, and nothing orders that after a thread's access"
             : "it is used before a cp.async.bulk.wait_group without .read has completed its store";
}

std::string_view why_it_races(const Race& race) {
  const auto& [earlier, later, address, lacks_fence] = race;
  if (earlier.time == Stamp::kInFlight) return "it is used before the wait for its cp.async";
  if (!is_warp(earlier.warp) || !is_warp(later.warp)) return why_work_races(race);
  if (block_of_actor(earlier.warp) != block_of_actor(later.warp)) {
    return earlier.scope() != Scope::none && later.scope() != Scope::none
               ? "two blocks use it, but an access is atomic only within its own block"
               : "two blocks use it, with no atomics and no fence between them";
  }
  const bool one_warp = earlier.warp == later.warp;
  if (earlier.access() == Access::copy) {
    return one_warp ? "no __syncwarp follows the wait for another lane's cp.async"
                    : "no barrier follows the wait for another warp's cp.async";
  }
  return one_warp ? "two lanes use it, with no __syncwarp between them"
                  : "two warps use it, with no barrier between them";
}

}  // namespace

Findings::Findings(const Program& program, const Launch& launch)
    : program_(program), launch_(launch) {
  for (const Hazard& hazard : launch.observations->hazards) {
    ++found_.at(static_cast<u8>(hazard.kind));
  }
}

bool Findings::is_new(const HazardKey& key) {
  if (found_.at(static_cast<u8>(key.kind)) >= kMostHazardsOfAKind) return false;
  if (!seen_ops_.insert(key).second) return false;
  return seen_lines_
      .emplace(key.kind, line_of(program_, key.pc),
               key.other_pc == kNowhere ? "" : line_of(program_, key.other_pc))
      .second;
}

void Findings::add(Hazard hazard) {
  ++found_.at(static_cast<u8>(hazard.kind));
  launch_.observations->hazards.push_back(std::move(hazard));
}

Site Findings::site(std::string_view action, u32 warp, Mask lanes, u32 pc) const {
  const u32 thread = warp % kActorsPerBlock * kLanes + std::countr_zero(lanes);
  Site result = site_of(program_, pc, launch_.block_numbered(block_of_actor(warp)),
                        launch_.block.position(thread));
  result.action = action;
  return result;
}

/// Asynchronous work is shown as the thread that started it.
Site Findings::site(const Stamp& stamp) const {
  u32 block = block_of_actor(stamp.warp);
  u32 warp = stamp.warp % kWarpsPerBlock;
  Mask lanes = stamp.lanes;
  if (is_delivery(stamp)) {
    const u32 thread = stamp.lanes - 1;
    block += thread / kMostThreads - block % u32(launch_.cluster_size().count());
    warp = thread % kMostThreads / kLanes;
    lanes = Mask{1} << thread % kLanes;
  } else if (is_of(Actor::warpgroup, Actor::mbarrier, stamp)) {
    warp *= 4;
  }
  return site(name_of(stamp.access()), block * kActorsPerBlock + warp, lanes, stamp.pc());
}

Hazard Findings::race(const Race& race, std::string_view place) const {
  return {HazardKind::race,
          fmt::format("race at {}: {}", place, why_it_races(race)),
          {site(race.earlier), site(race.later)}};
}

Hazard Findings::unwritten(const Accesses& accesses, u32 warp, int lane,
                           std::string_view place) const {
  return {HazardKind::uninitialised,
          fmt::format("nothing had been written at {}", place),
          {site(name_of(accesses.access), warp, accesses.threads_of(lane),
                program_.pc_of(*accesses.op))}};
}

}  // namespace ptxemu
