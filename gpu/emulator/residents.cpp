#include "gpu/emulator/residents.hpp"

#include <set>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"

namespace ptxemu {
namespace {

class Residents {
 public:
  Residents(const ClusterSetting& setting, Cluster& first, const Turns& turns, u64 turn)
      : setting_(setting),
        first_(&first),
        first_number_(turns.cluster_of(turn)),
        has_started_(turns.count),
        waiting_{&first} {
    for (u64 n = 0; n <= turn; ++n) has_started_[turns.cluster_of(n)] = true;
    skip_started();
  }

  void run() {
    while (!waiting_.empty() || next_ < has_started_.size()) {
      bool has_changed = start_more();
      has_changed |= run_waiting();
      if (has_changed) {
        states_.clear();
      } else if (have_all_been_here_before()) {
        report_deadlock(
            std::vector<const Cluster*>(waiting_.begin(), waiting_.end()),
            next_ < has_started_.size() ? "; and the GPU has no room for more blocks" : "");
      }
    }
    for (Cluster& cluster : others_) cluster.hand_over_counts();
  }

  void hand_over_findings() {
    for (Cluster* cluster : waiting_) cluster->hand_over_findings();
  }

 private:
  void skip_started() {
    while (next_ < has_started_.size() && has_started_[next_]) ++next_;
  }

  /// A GPU would not yet have started a cluster that is ahead of the next, so that takes no room.
  [[nodiscard]] bool has_room() const {
    const Launch& launch = setting_.launch;
    const bool first_is_early = first_ != nullptr && first_number_ > next_;
    return waiting_.size() - std::size_t(first_is_early) <
           std::max<u64>(launch.resident_blocks / launch.cluster_size().count(), 1);
  }

  /// Returns whether the cluster has ended, and is free for another.
  bool run_further(Cluster& cluster) {
    if (!cluster.run()) return false;
    cluster.hand_over_findings();
    if (&cluster == first_) first_ = nullptr;
    std::erase(waiting_, &cluster);
    spare_.push_back(&cluster);
    return true;
  }

  /// Goes on until one has ended, which may be what the others wait for. Returns whether any
  /// started.
  bool start_more() {
    const u64 before = next_;
    for (bool has_ended = false; !has_ended && next_ < has_started_.size() && has_room();) {
      if (spare_.empty()) spare_.push_back(&others_.emplace_back(setting_));
      Cluster& cluster = *waiting_.emplace_back(spare_.back());
      spare_.pop_back();
      cluster.start(next_, next_);
      has_started_[next_] = true;
      skip_started();
      has_ended = run_further(cluster);
    }
    return next_ != before;
  }

  /// Returns whether any did something that another could see.
  bool run_waiting() {
    const u64 before = setting_.port.changes;
    bool has_ended = false;
    for (Cluster* cluster : std::vector(waiting_)) has_ended |= run_further(*cluster);
    return has_ended || setting_.port.changes != before;
  }

  /// With the same registers and the same memory, a cluster can only do the same again.
  bool have_all_been_here_before() {
    bool all = true;
    for (const Cluster* cluster : waiting_) {
      all &= !states_.emplace(cluster, cluster->digest()).second;
    }
    if (states_.size() > kMostStates) states_.clear();
    return all;
  }

  // A loop that counts its tries never repeats itself, and is left to the time limit.
  static constexpr std::size_t kMostStates = 1 << 20;

  const ClusterSetting& setting_;
  Cluster* first_;  // until it ends
  u64 first_number_;
  std::vector<bool> has_started_;
  u64 next_ = 0;
  std::deque<Cluster> others_;
  std::vector<Cluster*> waiting_;
  std::vector<Cluster*> spare_;
  std::set<std::pair<const Cluster*, u64>> states_;  // since memory last changed
};

}  // namespace

void run_the_rest_together(const ClusterSetting& setting, Cluster& waiting, const Turns& turns,
                           u64 turn) {
  Residents residents(setting, waiting, turns, turn);
  try {
    residents.run();
  } catch (const Error&) {
    residents.hand_over_findings();
    throw;
  }
}

}  // namespace ptxemu
