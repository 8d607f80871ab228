// The part of a block's sanitizer that follows mbarriers, bulk copies, products and clusters.
#pragma once

#include <map>
#include <span>
#include <string>

#include "gpu/emulator/access.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"
#include "gpu/emulator/sanitizer/order.hpp"

namespace ptxemu {

class AsyncWatch;
class Sanitizer;

/// Some lanes of one warp at one op.
struct Party {
  u32 warp;  // within the block
  Mask lanes;
  u32 pc;
};

/// The same, with its warp's number in the launch, at one time.
struct Event {
  u32 warp = 0;
  Mask lanes = 0;
  u32 pc = 0;
  u32 time = 0;
};

struct BarrierHistory {
  AsyncWatch* owner = nullptr;
  u32 actor = 0;  // of the copies that complete on it
  Event initialised;
  Event last_arrival;
  Facts gathered;             // what its arrivals and copies have come after
  Facts completed;            // the same, when a phase last completed
  std::vector<Event> passed;  // each warp's last wait for that phase
};

class AsyncWatch {
 public:
  explicit AsyncWatch(Sanitizer& sanitizer) : s_(sanitizer) {}

  void start_block();

  // An mbarrier, which may be another block's.
  void initialise(BarrierHistory& barrier, u32 offset, const Party& party);
  void use(const BarrierHistory& barrier, const Party& party);
  void arrive(BarrierHistory& barrier, const Party& party);
  static void land(BarrierHistory& barrier, const Issue& copy);
  void complete(BarrierHistory& barrier, std::string_view name);
  void pass(BarrierHistory& barrier, const Party& party);

  // The barrier of a cluster.
  void publish(Facts& meeting, const Party& party);
  void learn(const Facts& meeting, const Party& party);

  /// The start of work that acts as this block's `kind` number `index`.
  [[nodiscard]] Issue issue(const Party& party, Actor kind, u32 index) const;
  /// The start of a copy that completes on an mbarrier. `rank` is that of this block.
  [[nodiscard]] Issue issue(const Party& party, const BarrierHistory& barrier, u32 rank);
  /// The party has waited for this work, and so for all that its actor began before it.
  void await(const Party& party, const Issue& work);
  /// The same for a product. The party then also comes after what its warps did before they began
  /// it.
  void await_product(const Party& party, std::span<const Issue* const> issues);

  /// Work reads or writes pieces of this block's shared memory.
  void access(const Issue& work, Access kind, std::span<const u64> pieces, u32 bytes);
  /// Work is still to use this block's shared memory when it exits.
  void abandon(const Issue& work);

  /// The party uses another block's shared memory.
  void visit(AsyncWatch& host, const Party& party);
  /// At the end of the block, all such uses of its own must be over.
  void check_visitors();

  void fence_proxy(const Party& party, bool of_shared, bool of_global);

  void sync_warp(u32 warp);

  // A tensor map in global memory.
  void edit_map(u64 address, const Party& party);
  void release_maps();
  void acquire_map(u64 address);
  void use_map(u64 address, const Party& party);

  /// The party breaks a rule, and the op `earlier` of its warp has a part in that.
  void report(HazardKind kind, std::string_view message, const Party& party, u32 earlier);

 private:
  struct EditedMap {
    Event edit;
    bool is_released = false;
  };

  [[nodiscard]] Event now(const Party& party) const;
  [[nodiscard]] bool comes_after(const Party& party, const Event& event) const;
  void report(HazardKind kind, std::string_view message,
              std::initializer_list<std::pair<std::string_view, Event>> sites);

  Sanitizer& s_;
  std::map<u32, u32> barrier_actors_;               // by offset
  std::map<std::pair<u32, Mask>, Event> visitors_;  // the last of each
  std::map<u64, EditedMap> maps_;
};

}  // namespace ptxemu
