#include "gpu/emulator/sanitizer/sanitizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/sanitizer/flow.hpp"

namespace ptxemu {

Sanitizer::Sanitizer(const BlockState& block, const Launch& launch, GlobalWatch& global,
                     Timeline& timeline)
    : block_(block),
      global_(global),
      warps_(launch.warps()),
      shared_scope_(launch.cluster_size().count() > 1 ? Scope::device : Scope::block),
      order_(warps_, timeline),
      races_(
          block.program,
          [this](const Race& race) {
            report({HazardKind::race, race.earlier.pc(), race.later.pc()}, [&] {
              return global_.findings.race(race, block_.describe(Space::shared, race.address));
            });
          },
          block.shared.size()),
      registers_(block.program, warps_),
      counters_(block.program) {}

void Sanitizer::start_block(u64 number) {
  for (const auto& [key, hazard] : std::exchange(found_, {})) seen_.erase(key);
  register_reads_.clear();
  if (counters_before_) counters_ = std::move(*counters_before_);
  counters_before_ = block_.port.is_ahead() ? std::optional(counters_) : std::nullopt;

  order_.start_block(number);
  async.start_block();
  races_.start_block();
  registers_.start_block();
  barriers_.clear();
  last_access_.assign(std::size_t{warps_} * kLanes, kNowhere);
  local_written_.assign(last_access_.size() * block_.program.local_bytes, false);
}

void Sanitizer::finish_block() {
  counters_.tally();
  counters_before_.reset();
  for (auto& [key, hazard] : std::exchange(found_, {})) {
    if (global_.findings.is_new(key)) global_.findings.add(std::move(hazard));
  }
  for (const Party& party : register_reads_) {
    if (global_.wants_register_read(party.pc)) {
      global_.add_register_read(party.pc, site("read", party));
    }
  }
}

void Sanitizer::count(const Warp& warp, const Accesses& accesses) {
  if (accesses.space != Space::global && accesses.space != Space::shared) return;
  counters_.touch(accesses);
  if (accesses.issue) return;
  u32* const last = &last_access_[std::size_t{warp.index} * kLanes];
  const u32 pc = counters_.pc();
  const Mask lanes = accesses.lanes;
  for (int lane = 0; lane < kLanes; ++lane) last[lane] = has_lane(lanes, lane) ? pc : last[lane];
}

void Sanitizer::check(const Warp& warp, const Accesses& accesses, Sanitizer& owner) {
  if (accesses.space == Space::param) return;
  if (&owner != this) async.visit(owner.async, {warp.index, accesses.lanes, counters_.pc()});
  const Scope scope =
      std::min(accesses.op->scope, accesses.space == Space::global ? Scope::device : shared_scope_);
  if (scope == Scope::none || accesses.issue || accesses.space == Space::local ||
      !block_.program.has_fences) {
    check_memory(warp, accesses, owner);
    return;
  }
  // These may be flags, through which each lane learns from those before it.
  Accesses one = accesses;
  for_each_lane(accesses.lanes, [&](int lane) {
    const std::byte* flag = accesses.host[lane];
    if (accesses.access != Access::write) order_.acquire(flag, scope, warp.index, lane);
    one.lanes = Mask{1} << lane;
    check_memory(warp, one, owner);
    if (accesses.access != Access::read) order_.release(flag, scope, warp.index, lane);
  });
}

void Sanitizer::check_memory(const Warp& warp, const Accesses& accesses, Sanitizer& owner) {
  const Past past = past_of(warp);
  if (accesses.space == Space::global) {
    global_.check(accesses, past);
    return;
  }
  races_.note_copies(warp);
  const Mask unwritten = accesses.space == Space::local
                             ? check_local(warp, accesses)
                             : owner.races_.access(accesses, accesses.lanes, past);
  const bool reads = accesses.access == Access::read || accesses.access == Access::atomic;
  if (!reads || unwritten == 0) return;
  report({HazardKind::uninitialised, counters_.pc()}, [&] {
    const int lane = std::countr_zero(unwritten);
    return global_.findings.unwritten(accesses, past.warp, lane,
                                      block_.describe(accesses.space, accesses.address[lane]));
  });
}

Mask Sanitizer::check_local(const Warp& warp, const Accesses& accesses) {
  Mask unwritten = 0;
  for_each_lane(accesses.lanes, [&](int lane) {
    const std::size_t thread = std::size_t{warp.index} * kLanes + lane;
    const std::size_t first = thread * block_.program.local_bytes + accesses.address[lane];
    for (std::size_t at = first; at < first + accesses.bytes; ++at) {
      unwritten |= Mask(!local_written_[at]) << lane;
      if (accesses.access != Access::read) local_written_[at] = true;
    }
  });
  return unwritten;
}

void Sanitizer::shuffle_from_absent(const Warp& warp, int lane, int from) {
  report({HazardKind::uninitialised, counters_.pc()}, [&]() -> Hazard {
    return {HazardKind::uninitialised,
            fmt::format("lane {} takes no part in the shuffle", from),
            {site("read", {warp.index, Mask{1} << lane, counters_.pc()})}};
  });
}

void Sanitizer::use_registers(const Party& party, Mask active) {
  const Mask garbage =
      registers_.use(party.warp, block_.program.ops[party.pc], party.lanes, active);
  if (garbage != 0 && register_reads_.size() < kMostHazardsOfAKind &&
      std::ranges::count(register_reads_, party.pc, &Party::pc) == 0) {
    register_reads_.push_back({party.warp, garbage, party.pc});
  }
}

void Sanitizer::check_members(const Party& party, const Plane& members, Mask absent) {
  Mask named = 0;
  Mask strangers = 0;
  for_each_lane(party.lanes, [&](int lane) {
    named |= members[lane];
    strangers |= ~members[lane] & Mask{1} << lane;
  });
  if (strangers != 0) {
    report({HazardKind::synchronisation, party.pc}, [&]() -> Hazard {
      return {HazardKind::synchronisation,
              "a lane runs a warp-wide instruction whose mask leaves it out",
              {site("runs", {party.warp, strangers, party.pc})}};
    });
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
    if (!known->second) return;
    report({HazardKind::synchronisation, party.pc}, [&]() -> Hazard {
      const bool is_barrier = block_.program.ops[party.pc].flow == Flow::barrier;
      return {HazardKind::synchronisation,
              is_barrier ? "only some threads of the block reach a barrier, and others go around it"
                         : "only some lanes of its mask reach a warp-wide instruction, and others "
                           "go around it",
              {site("waits", party), site("went on", {warp, Mask{1} << lane, last})}};
    });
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
    const bool arrives_again = first.warp == party.warp && (first.lanes & party.lanes) != 0;
    // By their text, since a function that is called twice is decoded twice.
    if (arrives_again ||
        program.origins[first.pc].mnemonic.data() == program.origins[party.pc].mnemonic.data() ||
        !(program.ops[first.pc].aligned || program.ops[party.pc].aligned)) {
      continue;
    }
    const auto [low, high] = std::minmax(first.pc, party.pc);
    report({HazardKind::synchronisation, low, high}, [&]() -> Hazard {
      return {HazardKind::synchronisation,
              "only some threads of the block reach a barrier, and others wait at another",
              {site("waits", first), site("waits", party)}};
    });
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

Site Sanitizer::site(std::string_view action, const Party& party) const {
  return global_.findings.site(action, order_.first_warp() + party.warp, party.lanes, party.pc);
}

}  // namespace ptxemu
