#include "gpu/emulator/sanitizer/sanitizer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/emulator/names.hpp"
#include "gpu/emulator/sanitizer/code_coverage.hpp"
#include "gpu/emulator/sanitizer/flow.hpp"
#include "gpu/emulator/sanitizer/site.hpp"

namespace ptxemu {
namespace {

std::string_view why_it_races(const Stamp& earlier, const Stamp& later) {
  if (earlier.time == Stamp::kInFlight) return "it is used before the wait for its cp.async";
  if (earlier.warp / kWarpsPerBlock != later.warp / kWarpsPerBlock) {
    return earlier.scope != Scope::none && later.scope != Scope::none
               ? "two blocks use it, but an access is atomic only within its own block"
               : "two blocks use it, with no atomics and no fence between them";
  }
  const bool one_warp = earlier.warp == later.warp;
  if (earlier.access == Access::copy) {
    return one_warp ? "no __syncwarp follows the wait for another lane's cp.async"
                    : "no barrier follows the wait for another warp's cp.async";
  }
  return one_warp ? "two lanes use it, with no __syncwarp between them"
                  : "two warps use it, with no barrier between them";
}

}  // namespace

Sanitizer::Sanitizer(const BlockState& block, const Launch& launch)
    : block_(block),
      launch_(launch),
      observations_(*launch.observations),
      warps_(launch.warps()),
      order_(warps_),
      races_(order_, block,
             [this](const Stamp& earlier, const Stamp& later, const Touch& touch) {
               report_race(earlier, later, touch);
             }),
      registers_(block.program, warps_),
      counters_(block.program) {
  for (const Hazard& hazard : observations_.hazards) ++found_.at(static_cast<u8>(hazard.kind));
}

void Sanitizer::start_block(const Dim3& index) {
  blocks_.push_back(index);
  order_.start_block();
  races_.start_block();
  registers_.start_block();
  barriers_.clear();
  last_access_.assign(std::size_t{warps_} * kLanes, kNowhere);
  local_written_.assign(last_access_.size() * block_.program.local_bytes, false);
}

void Sanitizer::finish() {
  // These come last so that they crowd out no read of memory. Compilers often copy a register
  // that has no value yet, to no effect.
  for (const auto& [pc, reader] : register_reads_) {
    if (!is_new(HazardKind::uninitialised, pc)) continue;
    add(HazardKind::uninitialised, "nothing had been written to a register", {reader});
  }
  counters_.add_to(observations_.kernels[readable_name(block_.program.name)]);
  add_launch(block_.program, counters_.ran(), observations_);
}

void Sanitizer::touch(const Warp& warp, const Touch& touch) {
  if (touch.space == Space::param) return;
  const u32 pc = counters_.pc();
  bool written = false;
  if (touch.space == Space::local) {
    written = check_local(warp, touch);
  } else {
    const bool global = touch.space == Space::global;
    // No other block can see shared memory, whatever the instruction's scope.
    const Scope scope =
        std::min(block_.program.ops[pc].scope, global ? Scope::device : Scope::block);
    const bool strong = scope != Scope::none;
    counters_.touch(touch);
    last_access_[warp.index * kLanes + touch.lane] = pc;
    if (strong && touch.access != Access::write) {
      order_.acquire(touch.host, scope, warp.index, touch.lane);
    }
    written = global ? check_global(warp, touch) : races_.access(warp, touch, pc);
    if (strong && touch.access != Access::read) {
      order_.release(touch.host, scope, warp.index, touch.lane);
    }
  }
  const bool reads = touch.access == Access::read || touch.access == Access::atomic;
  if (reads && !written && is_new(HazardKind::uninitialised, pc)) {
    add(HazardKind::uninitialised,
        fmt::format("nothing had been written at {}", block_.describe(touch.space, touch.address)),
        {site(warp, touch)});
  }
}

/// Returns whether the bytes had been written.
bool Sanitizer::check_global(const Warp& warp, const Touch& touch) {
  const Region& region = block_.global.region_at(touch.address);
  const bool writes = touch.access != Access::read;
  const bool inside = region.holds(touch.address, touch.bytes);
  if (inside ? writes && !region.writable : writes || !region.may_read_around) [[unlikely]] {
    if (is_new(HazardKind::memory, counters_.pc())) {
      add(HazardKind::memory,
          fmt::format("{}{} of {} bytes at {}{}", inside ? "" : "out-of-bounds ",
                      name_of(touch.access), touch.bytes, block_.global.describe(touch.address),
                      inside ? ", which is an input" : ""),
          {site(warp, touch)});
    }
  }
  // Reads alone cannot race.
  if (!inside || !region.writable) return true;
  if (writes || !block_.program.ops[counters_.pc()].updates_in_place) {
    races_.access(warp, touch, counters_.pc());
  }
  const bool written = block_.global.is_written(touch.address, touch.bytes);
  if (writes && !written) block_.global.mark_written(touch.address, touch.bytes);
  return written;
}

bool Sanitizer::check_local(const Warp& warp, const Touch& touch) {
  const std::size_t thread = std::size_t{warp.index} * kLanes + touch.lane;
  const std::size_t first = thread * block_.program.local_bytes + touch.address;
  bool written = true;
  for (std::size_t at = first; at < first + touch.bytes; ++at) {
    written = written && local_written_[at];
    if (touch.access != Access::read) local_written_[at] = true;
  }
  return written;
}

void Sanitizer::shuffle_from_absent(const Warp& warp, int lane, int from) {
  if (!is_new(HazardKind::uninitialised, counters_.pc())) return;
  add(HazardKind::uninitialised, fmt::format("lane {} takes no part in the shuffle", from),
      {site("read", {warp.index, Mask{1} << lane, counters_.pc()})});
}

void Sanitizer::use_registers(const Party& party, Mask active) {
  const Mask garbage =
      registers_.use(party.warp, block_.program.ops[party.pc], party.lanes, active);
  if (garbage == 0 || register_reads_.contains(party.pc)) return;
  if (register_reads_.size() >= kMostHazardsOfAKind) return;
  register_reads_.emplace(party.pc, site("read", {party.warp, garbage, party.pc}));
}

void Sanitizer::report_race(const Stamp& earlier, const Stamp& later, const Touch& touch) {
  if (!is_new(HazardKind::race, earlier.pc, later.pc)) return;
  add(HazardKind::race,
      fmt::format("race at {}: {}", block_.describe(touch.space, touch.address),
                  why_it_races(earlier, later)),
      {site(name_of(earlier.access), earlier.warp, earlier.lanes, earlier.pc),
       site(name_of(later.access), later.warp, later.lanes, later.pc)});
}

void Sanitizer::check_members(const Party& party, const Plane& members, Mask absent) {
  Mask named = 0;
  Mask strangers = 0;
  for_each_lane(party.lanes, [&](int lane) {
    named |= members[lane];
    strangers |= ~members[lane] & Mask{1} << lane;
  });
  if (strangers != 0 && is_new(HazardKind::synchronisation, party.pc)) {
    add(HazardKind::synchronisation, "a lane runs a warp-wide instruction whose mask leaves it out",
        {site("runs", {party.warp, strangers, party.pc})});
  }
  check_bypass(party, party.warp, named & absent);
}

/// To return early is legal. To skip the instruction and go on with the code after it is not.
void Sanitizer::check_bypass(const Party& party, u32 warp, Mask exited) {
  for_each_lane(exited, [&](int lane) {
    const u32 last = last_access_[warp * kLanes + lane];
    if (last == kNowhere) return;
    const auto [known, fresh] = lies_after_.try_emplace({last, party.pc});
    if (fresh) known->second = lies_after(block_.program, last, party.pc);
    if (!known->second || !is_new(HazardKind::synchronisation, party.pc)) return;
    const bool is_barrier = block_.program.ops[party.pc].flow == Flow::barrier;
    add(HazardKind::synchronisation,
        is_barrier ? "only some threads of the block reach a barrier, and others go around it"
                   : "only some lanes of its mask reach a warp-wide instruction, and others go "
                     "around it",
        {site("waits", party), site("went on", {warp, Mask{1} << lane, last})});
  });
}

void Sanitizer::sync_warp(u32 warp, Mask lanes) {
  Facts meeting;
  order_.arrive(meeting, warp, lanes);
  order_.leave(meeting, warp, lanes);
}

void Sanitizer::arrive(u32 barrier, const Party& party) {
  Barrier& state = barriers_[barrier];
  order_.arrive(state.facts, party.warp, party.lanes);
  state.parties.push_back(party);
}

/// An aligned barrier, which __syncthreads is, must be one instruction for all of a warp's lanes;
/// and unless it gives a count, for all of the block's.
void Sanitizer::check_same_barrier(std::span<const Party> parties, bool whole_block) {
  const Program& program = block_.program;
  for (const Party& party : parties) {
    const Party& first = *std::ranges::find_if(
        parties, [&](const Party& other) { return whole_block || other.warp == party.warp; });
    // By their text, since a function that is called twice is decoded twice.
    if (program.origins[first.pc].mnemonic.data() == program.origins[party.pc].mnemonic.data() ||
        !(program.ops[first.pc].aligned || program.ops[party.pc].aligned)) {
      continue;
    }
    if (is_new(HazardKind::synchronisation, std::min(first.pc, party.pc),
               std::max(first.pc, party.pc))) {
      add(HazardKind::synchronisation,
          "only some threads of the block reach a barrier, and others wait at another",
          {site("waits", first), site("waits", party)});
    }
  }
}

void Sanitizer::release(u32 barrier, bool whole_block, std::span<const Mask> live) {
  Barrier& state = barriers_[barrier];
  check_same_barrier(state.parties, whole_block);
  const auto waits = [&](const Party& party) {
    return block_.program.ops[party.pc].flow == Flow::barrier;
  };
  if (whole_block && std::ranges::all_of(state.parties, waits)) {
    for (u32 warp = 0; warp < warps_; ++warp) check_bypass(state.parties[0], warp, ~live[warp]);
    order_.close_epoch(state.facts);
  }
  for (const Party& party : state.parties) {
    if (waits(party)) order_.leave(state.facts, party.warp, party.lanes);
  }
  state.facts.reset();
  state.parties.clear();
}

bool Sanitizer::is_new(HazardKind kind, u32 pc, u32 other_pc) {
  if (found_.at(static_cast<u8>(kind)) >= kMostHazardsOfAKind) return false;
  if (!seen_ops_.emplace(kind, pc, other_pc).second) return false;
  const Program& program = block_.program;
  return seen_lines_
      .emplace(kind, line_of(program, pc), other_pc == kNowhere ? "" : line_of(program, other_pc))
      .second;
}

void Sanitizer::add(HazardKind kind, std::string message, std::vector<Site> sites) {
  ++found_.at(static_cast<u8>(kind));
  observations_.hazards.push_back({kind, std::move(message), std::move(sites)});
}

Site Sanitizer::site(std::string_view action, u32 warp, Mask lanes, u32 pc) const {
  const u32 thread = warp % kWarpsPerBlock * kLanes + std::countr_zero(lanes);
  Site result = site_of(block_.program, pc, blocks_.at(warp / kWarpsPerBlock),
                        launch_.block.position(thread));
  result.action = action;
  return result;
}

Site Sanitizer::site(std::string_view action, const Party& party) const {
  return site(action, order_.first_warp() + party.warp, party.lanes, party.pc);
}

Site Sanitizer::site(const Warp& warp, const Touch& touch) const {
  return site(name_of(touch.access), {warp.index, Mask{1} << touch.lane, counters_.pc()});
}

}  // namespace ptxemu
