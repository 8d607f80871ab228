// Watches one block after another: the scheduler tells it of each instruction and barrier,
// and the instructions of each access. What it finds does not stop the kernel, so that the numbers
// are judged too.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "gpu/emulator/sanitizer/async_watch.hpp"
#include "gpu/emulator/sanitizer/global_watch.hpp"
#include "gpu/emulator/sanitizer/registers.hpp"

namespace ptxemu {

class Sanitizer {
 public:
  Sanitizer(const BlockState& block, const Launch& launch, GlobalWatch& global, Timeline& timeline);

  /// If the last block was not finished, what was seen in it is forgotten.
  void start_block(u64 number);
  /// Passes on what was found in the block, which must have its turn.
  void finish_block();
  [[nodiscard]] const Counters& counters() const { return counters_; }

  void issue(u32 pc) { counters_.issue(pc); }
  void skip() { counters_.skip(); }

  void count(const Warp& warp, const Accesses& accesses);
  /// Accesses to global memory need the block's turn. `owner` watches the shared memory that is
  /// meant.
  void check(const Warp& warp, const Accesses& accesses, Sanitizer& owner);
  [[nodiscard]] Past past_of(const Warp& warp) const { return order_.past_of(warp.index); }
  void land(const Warp& warp, const PendingCopy& copy) {
    races_.land(static_cast<u32>(copy.to - block_.shared.data()), copy, past_of(warp));
  }
  void fence(Scope scope) { order_.fence(scope); }
  void shuffle_from_absent(const Warp& warp, int lane, int from);
  /// For an op that uses an unset register. Its guard holds in the `active` lanes.
  void use_registers(const Party& party, Mask active);

  /// Lanes that have exited are waited for by nobody. `absent` are those that the party named.
  void check_members(const Party& party, const Plane& members, Mask absent);
  void sync_warp(u32 warp, Mask lanes);

  void arrive(u32 barrier, const Party& party);
  /// `live` has each warp's lanes that have not exited.
  void release(u32 barrier, bool whole_block, std::span<const Mask> live);

  AsyncWatch async{*this};

 private:
  friend class AsyncWatch;

  struct Barrier {
    Facts facts;
    std::vector<Party> parties;
  };

  void check_memory(const Warp& warp, const Accesses& accesses, Sanitizer& owner);
  /// Returns the lanes with bytes that had not been written.
  Mask check_local(const Warp& warp, const Accesses& accesses);
  void check_same_barrier(std::span<const Party> parties, bool whole_block);
  void check_bypass(const Party& party, u32 warp, Mask exited);

  /// Keeps describe() for the end of the block, unless this thread has seen the same before.
  template <class Describe>
  void report(const HazardKey& key, const Describe& describe) {
    if (seen_.insert(key).second) found_.emplace_back(key, describe());
  }
  [[nodiscard]] Site site(std::string_view action, const Party& party) const;

  const BlockState& block_;
  GlobalWatch& global_;
  u32 warps_;
  Scope shared_scope_;  // that holds every thread which can see shared memory
  Order order_;
  RaceDetector races_;
  RegisterWatch registers_;
  Counters counters_;
  std::optional<Counters> counters_before_;  // while a block that may start again is unfinished
  std::vector<u32> last_access_;             // the op of each thread's latest
  std::vector<bool> local_written_;          // thread after thread
  std::map<u32, Barrier> barriers_;
  std::map<std::pair<u32, u32>, bool> lies_after_;
  std::set<HazardKey> seen_;
  std::vector<std::pair<HazardKey, Hazard>> found_;  // in this block
  std::vector<Party> register_reads_;                // of unwritten registers, in this block
};

}  // namespace ptxemu
