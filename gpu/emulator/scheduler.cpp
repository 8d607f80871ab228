#include "gpu/emulator/scheduler.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"
#include "gpu/emulator/sanitizer/site.hpp"

namespace ptxemu {
namespace {

using State = Path::State;

// Backward branches in one turn of a warp. Bounded, so that a warp may spin on another's flag.
constexpr u32 kLoopsPerTurn = 4096;

// Spreads neighbouring seeds over all 64 bits.
constexpr u64 kGolden = 0x9e3779b97f4a7c15;

/// A predicate has two values, so it is true under the first poison that is tried and false under
/// either of the others.
u32 poison_for(const UnsetRegister& unset, Poison poison) {
  return unset.is_predicate ? u32(poison == Poison::nan) : word_of(poison);
}

/// The lanes among `lanes` whose members are all in `present`.
Mask satisfied(Warp& warp, const Op& op, Mask lanes, Mask present) {
  const Plane& members = warp[op.src[op.src.size - 1]];
  Mask result = 0;
  for (int lane = 0; lane < kLanes; ++lane) result |= Mask((members[lane] & ~present) == 0) << lane;
  return result & lanes;
}

}  // namespace

Scheduler::Scheduler(BlockState& block, const Launch& launch)
    : block_(block),
      launch_(launch),
      ops_(block.program.ops),
      sanitizer_(block.sanitizer),
      contexts_(launch.warps()) {
  for (u32 i = 0; i < contexts_.size(); ++i) {
    Warp& warp = contexts_[i].warp;
    warp.index = i;
    warp.block = &block;
    warp.registers.resize(block.program.slots);
    for (const auto& [slot, value] : block.program.constants) warp[slot].fill(value);
  }
}

void Scheduler::start(Context& context) {
  Warp& warp = context.warp;
  context.live = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const u32 thread = context.warp.index * kLanes + lane;
    if (thread >= launch_.block.count()) break;
    context.live |= 1U << lane;
    const ThreadPlace place{launch_.block.position(thread),
                            launch_.block,
                            block_index_,
                            launch_.grid,
                            lane,
                            context.warp.index,
                            launch_.dynamic_shared_bytes};
    for (const auto& [slot, value] : block_.program.specials) warp[slot][lane] = value(place);
  }
  for (const UnsetRegister& unset : block_.program.unset) {
    warp[unset.slot].fill(poison_for(unset, block_.poison));
  }
  warp.local.assign(kLanes * block_.program.local_bytes, byte_of(block_.poison));
  warp.copies.clear();
  warp.committed_groups = {};
  warp.clock = 0;
  context.arrived = {};
  context.long_turns = 0;
  context.paths = {};
  context.paths.add({.lanes = context.live});
}

void Scheduler::run_block(u64 turn, const Dim3& index) {
  block_index_ = index;
  barriers_ = {};
  if (sanitizer_ != nullptr) sanitizer_->start_block(turn);
  std::ranges::fill(block_.shared, byte_of(block_.poison));
  for (Context& context : contexts_) start(context);

  // A generator for each block, so that its schedule does not depend on the thread that runs it.
  std::minstd_rand random((launch_.settings.schedule_seed + turn * kGolden) * kGolden >> 33);
  std::vector<u32> order(contexts_.size());
  std::iota(order.begin(), order.end(), 0);
  while (std::ranges::any_of(contexts_, [](const Context& c) { return c.live != 0; })) {
    // Not std::shuffle, whose result differs between standard libraries.
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random() % i]);
    bool progress = false;
    for (const u32 warp : order) progress |= take_turn(contexts_[warp]);
    if (!progress) report_deadlock();
  }
}

bool Scheduler::take_turn(Context& context) {
  u32 loops = kLoopsPerTurn;
  std::optional<Path> path = context.paths.take(context.long_turns);
  if (!path) return release_warp_syncs(context);

  block_.port.poll();
  if (Clock::now() > launch_.deadline) {
    throw Timeout("still running at the time limit, {}",
                  where(context, path->pc, std::countr_zero(path->lanes)));
  }
  for (; path; path = context.paths.take()) {
    run_path(context, *path, loops);
    if (loops == 0) break;
  }
  context.long_turns = loops == 0 ? context.long_turns + 1 : 0;
  return true;
}

inline Mask Scheduler::pass_guard(Warp& warp, const Op& op, Mask lanes) {
  const Mask set = true_lanes(warp[op.guard]);
  const Mask active = lanes & (op.guard_negated ? ~set : set);
  if (active == 0 && sanitizer_ != nullptr) sanitizer_->skip();
  return active;
}

void Scheduler::run_path(Context& context, Path path, u32& loops) {
  Warp& warp = context.warp;
  const Op* const ops = ops_.data();
  const u32 meeting = context.paths.next_meeting(path.pc);
  try {
    while (path.pc != meeting) {
      const Op& op = ops[path.pc];
      if (sanitizer_ != nullptr) sanitizer_->issue(path.pc);
      const Mask active = op.guard == kNoSlot ? path.lanes : pass_guard(warp, op, path.lanes);
      if (op.uses_unset && sanitizer_ != nullptr) [[unlikely]] {
        sanitizer_->use_registers({warp.index, path.lanes, path.pc}, active);
      }
      if (op.flow == Flow::next || active == 0) [[likely]] {
        if (active != 0) op.run(warp, op, active);
        ++path.pc;
        continue;
      }
      const u32 from = path.pc;
      const bool goes_on = steer(context, path, active);
      if (op.flow == Flow::branch && path.pc <= from && --loops == 0) break;
      if (!goes_on) break;
    }
  } catch (const Fault& fault) {
    throw Fault(
        "{}, {}", fault.what(),
        where(context, path.pc, fault.lane < 0 ? std::countr_zero(path.lanes) : fault.lane));
  }
  context.paths.add(path);
}

bool Scheduler::steer(Context& context, Path& path, Mask active) {
  const Op& op = ops_[path.pc];
  switch (op.flow) {
    case Flow::branch:
      context.paths.add({path.pc + 1, path.lanes & ~active});
      path = {static_cast<u32>(op.immediate), active};
      return context.paths.empty();

    case Flow::exit:
      path = {path.pc + 1, path.lanes & ~active};
      // Nobody waits for a thread that has exited.
      context.live &= ~active;
      for (const Path& other : context.paths.take_all(State::gathering)) {
        context.paths.add({other.pc, other.lanes});
      }
      for (u32 id = 0; id < kBarriers; ++id) release_barrier(id);
      return false;

    case Flow::barrier:
    case Flow::arrive:
      arrive(context, path);
      path.lanes = 0;
      return false;

    default: return gather(context, path);
  }
}

bool Scheduler::gather(Context& context, Path& path) {
  const Op& op = ops_[path.pc];
  Mask complete = 0;
  if (op.flow != Flow::aligned) {
    complete = satisfied(context.warp, op, path.lanes, path.lanes | ~context.live);
  } else if (path.lanes == kAllLanes) {
    complete = kAllLanes;
  } else if (context.live != kAllLanes) {
    throw Fault("only {} threads of the warp are left for an instruction that needs all 32",
                std::popcount(context.live));
  }
  if (complete != 0 && sanitizer_ != nullptr && op.flow != Flow::aligned) {
    watch_exchange(context, path.pc, complete);
    if (op.flow == Flow::warp_sync) watch_warp_sync(context, complete, context.warp[op.src[0]]);
  }
  if (complete != 0 && op.run != nullptr) op.run(context.warp, op, complete);

  const Mask waiting = path.lanes & ~complete;
  context.paths.add({path.pc, waiting, State::gathering});
  path = {path.pc + 1, complete};
  return waiting == 0;
}

bool Scheduler::release_warp_syncs(Context& context) const {
  const std::vector<Path> waiting = context.paths.take_all(State::gathering);
  const auto at_sync = [&](const Path& path) { return ops_[path.pc].flow == Flow::warp_sync; };
  Mask present = ~context.live;
  for (const Path& path : waiting) present |= at_sync(path) ? path.lanes : 0;

  Mask released = 0;
  Plane members{};
  for (const Path& path : waiting) {
    const Mask go = at_sync(path) ? satisfied(context.warp, ops_[path.pc], path.lanes, present) : 0;
    context.paths.add({path.pc, path.lanes & ~go, State::gathering});
    context.paths.add({path.pc + 1, go});
    released |= go;
    if (go == 0 || sanitizer_ == nullptr) continue;
    watch_exchange(context, path.pc, go);
    blend(members, context.warp[ops_[path.pc].src[0]], go);
  }
  if (sanitizer_ != nullptr) watch_warp_sync(context, released, members);
  return released != 0;
}

void Scheduler::watch_exchange(Context& context, u32 pc, Mask lanes) const {
  const Op& op = ops_[pc];
  sanitizer_->check_members({context.warp.index, lanes, pc}, context.warp[op.src[op.src.size - 1]],
                            ~context.live);
}

void Scheduler::watch_warp_sync(const Context& context, Mask lanes, const Plane& members) const {
  while (lanes != 0) {
    const int first = std::countr_zero(lanes);
    const Mask group = members[first] | Mask{1} << first;
    sanitizer_->sync_warp(context.warp.index, group & (lanes | ~context.live));
    lanes &= ~group;
  }
}

void Scheduler::arrive(Context& context, const Path& path) {
  const Op& op = ops_[path.pc];
  Warp& warp = context.warp;
  const int lane = std::countr_zero(path.lanes);
  const u32 id = warp[op.src[0]][lane];
  if (id >= kBarriers) throw Fault("there is no barrier {}", id).in_lane(lane);

  Barrier& barrier = barriers_.at(id);
  barrier.in_use = true;
  barrier.expected = warp[op.src[1]][lane];
  barrier.votes += std::popcount(true_lanes(warp[op.src[2]]) & path.lanes);
  context.arrived.at(id) |= path.lanes;
  if (sanitizer_ != nullptr) sanitizer_->arrive(id, {warp.index, path.lanes, path.pc});
  context.paths.add(op.flow == Flow::arrive
                        ? Path{path.pc + 1, path.lanes}
                        : Path{path.pc, path.lanes, State::at_barrier, static_cast<u8>(id)});
  release_barrier(id);
}

void Scheduler::release_barrier(u32 id) {
  Barrier& barrier = barriers_.at(id);
  if (!barrier.in_use) return;
  // A barrier counts whole warps, and a warp arrives when all of its live threads have.
  const auto is_here = [id](const Context& c) {
    return c.arrived.at(id) != 0 && (c.live & ~c.arrived.at(id)) == 0;
  };
  const bool everyone =
      std::ranges::all_of(contexts_, [&](const Context& c) { return c.live == 0 || is_here(c); });
  const auto count = static_cast<u32>(kLanes * std::ranges::count_if(contexts_, is_here));
  if (barrier.expected == 0 ? !everyone : count < barrier.expected) return;

  if (sanitizer_ != nullptr) {
    std::array<Mask, kWarpsPerBlock> live{};
    std::ranges::transform(contexts_, live.begin(), &Context::live);
    sanitizer_->release(id, barrier.expected == 0, live);
  }
  block_.barrier_votes = barrier.votes;
  block_.barrier_threads = 0;
  for (const Context& c : contexts_) block_.barrier_threads += std::popcount(c.arrived.at(id));
  barrier = {};

  for (Context& context : contexts_) {
    if (!is_here(context)) continue;
    context.arrived.at(id) = 0;
    for (Path path : context.paths.take_all(State::at_barrier)) {
      if (path.barrier == id) {
        const Op& op = ops_[path.pc];
        if (op.run != nullptr) op.run(context.warp, op, path.lanes);
        path = {path.pc + 1, path.lanes};
      }
      context.paths.add(path);
    }
  }
}

void Scheduler::report_deadlock() const {
  std::string places;
  std::vector<u32> seen;
  for (const Context& context : contexts_) {
    int exchanges = 0;
    for (const Path& path : context.paths.all()) {
      exchanges += int(ops_[path.pc].flow == Flow::collective);
      if (std::ranges::find(seen, path.pc) != seen.end()) continue;
      seen.push_back(path.pc);
      places +=
          (places.empty() ? "" : "; and ") + where(context, path.pc, std::countr_zero(path.lanes));
    }
    // Since sm_70 this is legal, so it must not count against the kernel.
    if (exchanges > 1) {
      throw Unmodelled("lanes that shuffle or vote from different instructions, {}", places);
    }
  }
  throw Fault("deadlock: every thread is waiting, {}", places);
}

std::string Scheduler::where(const Context& context, u32 pc, int lane) const {
  const Dim3 thread = launch_.block.position(context.warp.index * kLanes + lane);
  return site_of(block_.program, pc, block_index_, thread).text();
}

}  // namespace ptxemu
