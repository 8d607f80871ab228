#include "gpu/emulator/cluster.hpp"

#include <fmt/ranges.h>

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

// A kernel may test an mbarrier a few times and then do something else. One that has tested it this
// often, while nothing else happened, is taken to go on for ever.
constexpr u32 kMostIdleRounds = 1000;

// After so many polls, other clusters get their chance.
constexpr u32 kMostPolls = 4;

std::size_t shared_bytes_of(const Program& program, const Launch& launch) {
  return launch.dynamic_shared_bytes == 0
             ? program.static_shared_bytes
             : program.dynamic_shared_offset + launch.dynamic_shared_bytes;
}

}  // namespace

Cluster::Member::Member(const ClusterSetting& s, ClusterState& cluster)
    : block(
          {s.program, s.memory, s.port, s.launch.tensor_core, s.parameters,
           std::vector<std::byte>(shared_bytes_of(s.program, s.launch)), s.launch.settings.poison},
          cluster, s.launch.warps()) {
  if (s.watch != nullptr) {
    block.sanitizer = &sanitizer.emplace(block, s.launch, *s.watch, s.timeline);
  }
  scheduler.emplace(block, s.launch);
}

Cluster::Cluster(const ClusterSetting& setting) : watch_(setting.watch) {
  while (members_.size() < setting.launch.cluster_size().count()) {
    members_.emplace_back(setting, state_);
  }
}

void Cluster::start(u64 place, u64 number) {
  state_.arriving = state_.released = nullptr;
  const u64 size = members_.size();
  for (Member& m : members_) {
    m.scheduler->start(place * size + m.block.rank, number * size + m.block.rank);
  }
}

bool Cluster::run() {
  for (Member& m : members_) m.block.polls = 0;
  u32 idle_rounds = 0;
  while (!std::ranges::all_of(members_, [](const Member& m) { return m.scheduler->is_done(); })) {
    const u64 before = events();
    bool progress = false;
    for (Member& m : members_) progress |= m.scheduler->run_round(idle_rounds);
    idle_rounds = progress || events() != before ? 0 : idle_rounds + 1;
    if (idle_rounds == kMostIdleRounds) report_deadlock(std::array<const Cluster*, 1>{this});
    if (std::ranges::any_of(members_,
                            [](const Member& m) { return m.block.polls >= kMostPolls; })) {
      return false;
    }
  }
  for (Member& m : members_) m.block.finish();
  return true;
}

void Cluster::hand_over_findings() {
  for (Member& m : members_) {
    if (m.sanitizer) m.sanitizer->finish_block();
  }
}

void Cluster::hand_over_counts() {
  for (const Member& m : members_) {
    if (m.sanitizer) watch_->add(m.sanitizer->counters());
  }
}

u64 Cluster::events() const {
  u64 sum = 0;
  for (const Member& m : members_) sum += m.block.events;
  return sum;
}

u64 Cluster::digest() const {
  u64 digest = 0;
  for (const Member& m : members_) digest = std::rotl(digest, 1) ^ m.scheduler->digest();
  return digest;
}

void Cluster::describe_waits(std::vector<std::string>& lines, std::vector<u32>& seen) const {
  for (const Member& m : members_) m.scheduler->describe_waits(lines, seen);
}

void report_deadlock(std::span<const Cluster* const> clusters, std::string_view more) {
  std::vector<std::string> lines;
  std::vector<u32> seen;
  for (const Cluster* cluster : clusters) cluster->describe_waits(lines, seen);
  throw Fault("deadlock: every thread is waiting, {}{}", fmt::join(lines, "; and "), more);
}

}  // namespace ptxemu
