#include "gpu/emulator/sanitizer/findings.hpp"

#include <fmt/format.h>

#include "gpu/emulator/sanitizer/site.hpp"

namespace ptxemu {
namespace {

std::string_view why_it_races(const Stamp& earlier, const Stamp& later) {
  if (earlier.time == Stamp::kInFlight) return "it is used before the wait for its cp.async";
  if (earlier.warp / kWarpsPerBlock != later.warp / kWarpsPerBlock) {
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

Findings::Findings(const Program& program, const Launch& launch, const Turns& turns)
    : program_(program), launch_(launch), turns_(turns) {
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
  const u32 thread = warp % kWarpsPerBlock * kLanes + std::countr_zero(lanes);
  Site result =
      site_of(program_, pc, turns_.block_of(warp / kWarpsPerBlock), launch_.block.position(thread));
  result.action = action;
  return result;
}

Hazard Findings::race(const Stamp& earlier, const Stamp& later, std::string_view place) const {
  return {HazardKind::race,
          fmt::format("race at {}: {}", place, why_it_races(earlier, later)),
          {site(name_of(earlier.access()), earlier.warp, earlier.lanes, earlier.pc()),
           site(name_of(later.access()), later.warp, later.lanes, later.pc())}};
}

Hazard Findings::unwritten(const Accesses& accesses, u32 warp, int lane,
                           std::string_view place) const {
  return {HazardKind::uninitialised,
          fmt::format("nothing had been written at {}", place),
          {site(name_of(accesses.access), warp, Mask{1} << lane, program_.pc_of(*accesses.op))}};
}

}  // namespace ptxemu
