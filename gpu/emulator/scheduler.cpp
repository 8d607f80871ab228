#include "gpu/emulator/scheduler.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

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

// NOLINTNEXTLINE(bugprone-random-generator-seed): each block seeds it as it starts
Scheduler::Scheduler(Block& block, const Launch& launch)
    : block_(block),
      launch_(launch),
      ops_(block.program.ops),
      sanitizer_(block.sanitizer),
      order_(block.warps.size()) {
  for (Warp& warp : block.warps) {
    contexts_.push_back({warp});
    warp.registers.resize(block.program.slots);
    for (const auto& [slot, value] : block.program.constants) warp[slot].fill(value);
  }
}

void Scheduler::start(Context& context) {
  Warp& warp = context.warp;
  context.warp.live = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const u32 thread = context.warp.index * kLanes + lane;
    if (thread >= launch_.block.count()) break;
    context.warp.live |= 1U << lane;
    const ThreadPlace place{launch_.block.position(thread),
                            launch_.block,
                            block_index_,
                            launch_.grid,
                            lane,
                            context.warp.index,
                            launch_.dynamic_shared_bytes,
                            launch_.cluster_size(),
                            block_.rank,
                            launch_.cluster.has_value()};
    for (const auto& [slot, value] : block_.program.specials) warp[slot][lane] = value(place);
  }
  for (const UnsetRegister& unset : block_.program.unset) {
    warp[unset.slot].fill(poison_for(unset, block_.poison));
  }
  warp.local.assign(kLanes * block_.program.local_bytes, byte_of(block_.poison));
  warp.copies.clear();
  warp.committed_groups = {};
  warp.clock = 0;
  warp.wait = {};
  warp.poll = {};
  context.arrived = {};
  context.long_turns = 0;
  context.paths = {};
  context.paths.add({.lanes = context.warp.live});
}

void Scheduler::start(u64 place, u64 number) {
  block_index_ = launch_.block_numbered(number);
  barriers_ = {};
  if (sanitizer_ != nullptr) sanitizer_->start_block(number);
  block_.start();
  for (Context& context : contexts_) start(context);
  random_.seed((launch_.settings.schedule_seed + place * kGolden) * kGolden >> 33);
  std::iota(order_.begin(), order_.end(), 0);
}

bool Scheduler::is_done() const {
  return std::ranges::all_of(block_.warps, [](const Warp& warp) { return warp.live == 0; });
}

bool Scheduler::run_round(u32 idle_rounds) {
  // Not std::shuffle, whose result differs between standard libraries.
  for (std::size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[random_() % i]);
  bool progress = false;
  for (const u32 warp : order_) progress |= take_turn(contexts_[warp], idle_rounds);
  return progress;
}

bool Scheduler::take_turn(Context& context, u32 idle_rounds) {
  Warp& warp = context.warp;
  std::optional<Path> path = context.paths.take(context.long_turns + idle_rounds);
  if (!path) return release_warp_syncs(context);

  block_.port.poll();
  if (Clock::now() > launch_.deadline) {
    throw Timeout("still running at the time limit, {}",
                  where(context, path->pc, std::countr_zero(path->lanes)));
  }
  warp.loops_left = kLoopsPerTurn;
  warp.wait = {};
  for (; path; path = context.paths.take()) {
    run_path(context, *path);
    if (warp.wait.what != Wait::For::nothing) return idle_rounds > 0 && release_warp_syncs(context);
    if (warp.loops_left == 0) break;
  }
  context.long_turns = warp.loops_left == 0 ? context.long_turns + 1 : 0;
  return true;
}

inline Mask Scheduler::pass_guard(Warp& warp, const Op& op, Mask lanes) {
  const Mask set = true_lanes(warp[op.guard]);
  const Mask active = lanes & (op.guard_negated ? ~set : set);
  if (active == 0 && sanitizer_ != nullptr) sanitizer_->skip();
  return active;
}

void Scheduler::run_path(Context& context, Path path) {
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
      if (op.product_use != ProductUse::none && active != 0) [[unlikely]] {
        warpgroup_of(warp).use_registers(warp, op);
      }
      if (op.flow == Flow::next || active == 0) [[likely]] {
        if (active != 0) op.run(warp, op, active);
        ++path.pc;
        continue;
      }
      const u32 from = path.pc;
      const bool goes_on = steer(context, path, active);
      if (op.flow == Flow::branch && path.pc <= from && --warp.loops_left == 0) break;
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
      context.warp.live &= ~active;
      ++block_.events;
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

    case Flow::wait: {
      op.run(context.warp, op, active);
      Wait& wait = context.warp.wait;
      wait.pc = path.pc;
      // A test of an mbarrier has its answer, and the others are tried again.
      if (wait.what == Wait::For::nothing || wait.what == Wait::For::mbarrier) ++path.pc;
      return wait.what == Wait::For::nothing;
    }

    default: return gather(context, path);
  }
}

bool Scheduler::gather(Context& context, Path& path) {
  const Op& op = ops_[path.pc];
  Mask complete = 0;
  if (op.flow != Flow::aligned) {
    complete = satisfied(context.warp, op, path.lanes, path.lanes | ~context.warp.live);
  } else if (path.lanes == kAllLanes) {
    complete = kAllLanes;
  } else if (context.warp.live != kAllLanes) {
    throw Fault("only {} threads of the warp are left for an instruction that needs all 32",
                std::popcount(context.warp.live));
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
  Mask present = ~context.warp.live;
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
                            ~context.warp.live);
}

void Scheduler::watch_warp_sync(const Context& context, Mask lanes, const Plane& members) const {
  while (lanes != 0) {
    const int first = std::countr_zero(lanes);
    const Mask group = members[first] | Mask{1} << first;
    sanitizer_->sync_warp(context.warp.index, group & (lanes | ~context.warp.live));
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
  Mask& arrived = context.arrived.at(id);
  if (barrier.expected != 0 && (warp.live & ~arrived) == 0) {
    ++barrier.again;
    arrived = 0;
  }
  arrived |= path.lanes;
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
    return c.arrived.at(id) != 0 && (c.warp.live & ~c.arrived.at(id)) == 0;
  };
  const bool everyone = std::ranges::all_of(
      contexts_, [&](const Context& c) { return c.warp.live == 0 || is_here(c); });
  const auto count =
      static_cast<u32>(kLanes * (barrier.again + std::ranges::count_if(contexts_, is_here)));
  if (barrier.expected == 0 ? !everyone : count < barrier.expected) return;

  if (sanitizer_ != nullptr) {
    std::array<Mask, kWarpsPerBlock> live{};
    std::ranges::transform(block_.warps, live.begin(), &Warp::live);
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

void Scheduler::describe_waits(std::vector<std::string>& lines, std::vector<u32>& seen) const {
  for (const Context& context : contexts_) {
    const Warp& warp = context.warp;
    if (const Poll& poll = warp.poll; poll.repeats > 0 && warp.live != 0 && block_.polls > 0) {
      const u32 pc = block_.program.pc_of(*poll.op);
      if (std::ranges::count(seen, pc) == 0) {
        seen.push_back(pc);
        lines.push_back(fmt::format("{}, for a change at {}", where(context, pc, poll.lane),
                                    block_.global.describe(poll.address)));
      }
      continue;
    }
    int exchanges = 0;
    for (const Path& path : context.paths.all()) {
      exchanges += int(ops_[path.pc].flow == Flow::collective);
      const bool is_told = path.state == State::ready && warp.wait.what != Wait::For::nothing;
      const u32 pc = is_told ? warp.wait.pc : path.pc;
      if (std::ranges::count(seen, pc) > 0) continue;
      seen.push_back(pc);
      std::string what;
      if (is_told) {
        what = fmt::format(", for {}", block_.describe_wait(warp));
      } else if (path.state == State::at_barrier) {
        what = fmt::format(", for barrier {}", path.barrier);
      }
      lines.push_back(where(context, pc, std::countr_zero(path.lanes)) + what);
    }
    // Since sm_70 this is legal, so it must not count against the kernel.
    if (exchanges > 1) {
      throw Unmodelled("lanes that shuffle or vote from different instructions, {}",
                       fmt::join(lines, "; and "));
    }
  }
}

u64 Scheduler::digest() const {
  u64 digest = 0;
  const auto add = [&](u64 value) { digest = (digest ^ value) * kGolden + 1; };
  const auto add_bytes = [&](std::span<const std::byte> bytes) {
    add(std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  };
  add_bytes(block_.shared);
  for (const Context& context : contexts_) {
    add_bytes(std::as_bytes(std::span(context.warp.registers)));
    add_bytes(context.warp.local);
    for (const Path& path : context.paths.all()) add(u64{path.pc} << 32 | path.lanes);
  }
  return digest;
}

std::string Scheduler::where(const Context& context, u32 pc, int lane) const {
  const Dim3 thread = launch_.block.position(context.warp.index * kLanes + lane);
  return site_of(block_.program, pc, block_index_, thread).text();
}

}  // namespace ptxemu
