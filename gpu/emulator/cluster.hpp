// Runs the blocks of a cluster together. In a launch without clusters, each block is one.
#pragma once

#include <deque>
#include <optional>

#include "gpu/emulator/sanitizer/sanitizer.hpp"
#include "gpu/emulator/scheduler.hpp"

namespace ptxemu {

/// What the clusters that one thread runs have in common.
struct ClusterSetting {
  const Program& program;
  const Launch& launch;
  GlobalMemory& memory;
  const std::vector<std::byte>& parameters;
  GlobalPort& port;
  Timeline& timeline;
  GlobalWatch* watch;  // null without the sanitizer
};

/// It serves one cluster of the grid after another.
class Cluster {
 public:
  explicit Cluster(const ClusterSetting& setting);

  /// `place` is the cluster's in the order of the launch, and `number` its own.
  void start(u64 place, u64 number);

  /// Returns true at its end, or false once it seems to wait for another cluster through global
  /// memory. It may then be run further. Throws Fault if its threads wait for each other.
  bool run();

  /// These need the cluster's turn, and do nothing without the sanitizer.
  void hand_over_findings();
  void hand_over_counts();

  [[nodiscard]] u64 digest() const;
  void describe_waits(std::vector<std::string>& lines, std::vector<u32>& seen) const;

 private:
  struct Member {
    Member(const ClusterSetting& setting, ClusterState& cluster);

    Block block;
    std::optional<Sanitizer> sanitizer;
    std::optional<Scheduler> scheduler;
  };

  [[nodiscard]] u64 events() const;

  GlobalWatch* watch_;
  ClusterState state_;
  std::deque<Member> members_;
};

/// Throws the Fault that says who waits for what.
[[noreturn]] void report_deadlock(std::span<const Cluster* const> clusters,
                                  std::string_view more = "");

}  // namespace ptxemu
