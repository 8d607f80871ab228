#include "gpu/emulator/sanitizer/global_watch.hpp"

#include <fmt/format.h>

#include "gpu/emulator/names.hpp"
#include "gpu/emulator/sanitizer/code_coverage.hpp"

namespace ptxemu {

GlobalWatch::GlobalWatch(const Program& program, const Launch& launch, GlobalMemory& memory)
    : findings(program, launch),
      program_(program),
      observations_(*launch.observations),
      memory_(memory),
      races_(program,
             [this](const Race& race) {
               if (!findings.is_new({HazardKind::race, race.earlier.pc(), race.later.pc()})) return;
               findings.add(findings.race(race, memory_.describe(race.address)));
             }),
      counters_(program) {}

bool GlobalWatch::is_harmless(const Accesses& accesses) const {
  const Region& region = memory_.region_at(accesses.begin);
  return accesses.access == Access::read && !region.writable &&
         region.holds(accesses.begin, accesses.end - accesses.begin);
}

void GlobalWatch::check(const Accesses& accesses, const Past& past) {
  if (is_harmless(accesses)) return;
  const Mask lanes = check_regions(accesses, past.warp);
  if (accesses.issue) {
    for_each_lane(lanes, [&](int piece) {
      races_.access(*accesses.issue, accesses.access, Space::global,
                    std::span(&accesses.address[piece], 1), accesses.bytes);
    });
  } else if (accesses.access != Access::read || !accesses.op->updates_in_place) {
    races_.access(accesses, lanes, past);
  }
  check_written(accesses, lanes, past.warp);
}

Mask GlobalWatch::check_regions(const Accesses& accesses, u32 warp) {
  const Region& first = memory_.region_at(accesses.begin);
  if (first.writable && first.holds(accesses.begin, accesses.end - accesses.begin)) {
    return accesses.lanes;
  }
  const bool writes = accesses.access != Access::read;
  const u32 pc = program_.pc_of(*accesses.op);
  Mask writable = 0;
  for_each_lane(accesses.lanes, [&](int lane) {
    const u64 address = accesses.address[lane];
    const Region& region = memory_.region_at(address);
    const bool inside = region.holds(address, accesses.bytes);
    writable |= Mask(inside && region.writable) << lane;
    const bool is_stray = inside ? writes && !region.writable : writes || !region.may_read_around;
    if (!is_stray || !findings.is_new({HazardKind::memory, pc})) return;
    const std::string_view action = name_of(accesses.access);
    findings.add({HazardKind::memory,
                  fmt::format("{}{} of {} bytes at {}{}", inside ? "" : "out-of-bounds ", action,
                              accesses.bytes, memory_.describe(address),
                              inside ? ", which is an input" : ""),
                  {findings.site(action, warp, accesses.threads_of(lane), pc)}});
  });
  return writable;
}

void GlobalWatch::check_written(const Accesses& accesses, Mask lanes, u32 warp) {
  for_each_lane(lanes, [&](int lane) {
    const u64 address = accesses.address[lane];
    if (memory_.is_written(address, accesses.bytes)) return;
    if (accesses.access != Access::read) memory_.mark_written(address, accesses.bytes);
    if (accesses.access != Access::write &&
        findings.is_new({HazardKind::uninitialised, program_.pc_of(*accesses.op)})) {
      findings.add(findings.unwritten(accesses, warp, lane, memory_.describe(address)));
    }
  });
}

void GlobalWatch::add(const Counters& counters) {
  const std::scoped_lock lock(counting_);
  counters_.add(counters);
}

void GlobalWatch::finish() {
  // These come last so that they crowd out no read of memory. Compilers often copy a register
  // that has no value yet, to no effect.
  for (const auto& [pc, reader] : register_reads_) {
    if (!findings.is_new({HazardKind::uninitialised, pc})) continue;
    findings.add({HazardKind::uninitialised, "nothing had been written to a register", {reader}});
  }
  counters_.add_to(observations_.kernels[readable_name(program_.name)]);
  add_launch(program_, counters_.ran(), observations_);
}

}  // namespace ptxemu
