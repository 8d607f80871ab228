#include "gpu/emulator/async/warpgroup.hpp"

#include <algorithm>

#include "gpu/emulator/block.hpp"
#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

constexpr std::size_t kRowsOfA = 32;  // in the core matrices of one warp

ProductForm form_of(const Op& op) {
  return std::bit_cast<ProductForm>(op.immediate);
}

const Op& reader_of_a(const Op& first) {
  return (&first)[1];
}

std::span<const Op> writers_of_d(const Op& first) {
  const u32 count = (form_of(first).registers() + kRegistersPerOp - 1) / kRegistersPerOp;
  return {&first + 2 + count, count};
}

u64 descriptor_at(Warp& warp, const Op& op, std::size_t source) {
  const Plane& low = warp[op.src[source]];
  const Plane& high = warp[op.src[source + 1]];
  if ((lanes_equal_to(low[0], low) & lanes_equal_to(high[0], high)) != kAllLanes) {
    throw Fault("the lanes of a warp give wgmma different descriptors");
  }
  return u64{high[0]} << 32 | low[0];
}

std::vector<u64> checked_rows(Block& block, u64 descriptor, u32 count, bool is_transposed) {
  std::vector<u64> rows = core_matrix_rows(descriptor, count, is_transposed);
  block.shared_at(u32(std::ranges::max(rows)), kPieceBytes, 1, "operand of a wgmma");
  return rows;
}

}  // namespace

Warpgroup::Warpgroup(const Program& program, std::span<Warp> warps) : program_(&program) {
  if (!program.needs_hopper) return;
  for (Warp& warp : warps) {
    members_.push_back({&warp, std::vector<Register>(program.product_slots)});
  }
}

void Warpgroup::fence(const Warp& warp) {
  ++member_for(warp).stretch;
}

Warpgroup::Product& Warpgroup::find_or_add(Warp& warp, const Op& op) {
  const ProductForm form = form_of(op);
  const std::array descriptors{form.has_a_in_registers ? 0 : descriptor_at(warp, op, 3),
                               descriptor_at(warp, op, 0)};
  const u32 number = ++member_for(warp).started;
  if (number > forgotten_ + products_.size()) {
    Block& block = block_of(warp);
    Product& added = products_.emplace_back();
    added.form = form;
    added.descriptors = descriptors;
    added.first_warp = warp.index % kWarpsPerGroup;
    added.b_rows = checked_rows(block, descriptors[1], form.tiles, form.is_b_transposed);
    if (!form.has_a_in_registers) {
      added.a_rows = checked_rows(block, descriptors[0], 8, form.is_a_transposed);
    }
  }
  Product& found = product(number);
  if (std::bit_cast<s64>(found.form) != op.immediate || found.descriptors != descriptors) {
    throw Fault("the warps of a warpgroup differ in the shape or the descriptors of a wgmma");
  }
  return found;
}

void Warpgroup::start(Warp& warp, const Op& op) {
  if (members_.size() < kWarpsPerGroup) {
    throw Fault("a wgmma needs four warps, and its warpgroup has {}", members_.size());
  }
  Member& member = member_for(warp);
  Product& started = find_or_add(warp, op);
  Share& share = started.shares[warp.index % kWarpsPerGroup];
  share.op = &op;
  share.is_due = true;
  share.part.adds = warp[op.src[2]][0] != 0;
  if (watch_of(*warp.block) != nullptr) watch_start(member, op, started);

  const SlotList<12>& a = reader_of_a(op).src;
  for (u32 n = 0; n < a.size; ++n) {
    share.part.a[n] = warp[a[n]];
    member.registers[a[n]].reader = member.started;
  }
  share.part.d.reserve(started.form.registers());
  for (const Op& writer : writers_of_d(op)) {
    for (const Slot slot : writer.dst) {
      share.part.d.push_back(&warp[slot]);
      member.registers[slot].writer = member.started;
    }
  }
  ++warp.block->events;
}

void Warpgroup::commit(const Warp& warp) {
  Member& member = member_for(warp);
  member.groups.push_back(member.started);
}

void Warpgroup::compute(u32 last, std::span<Member> members) {
  const std::span<const std::byte> shared = members.front().warp->block->shared;
  std::vector<Plane> b;
  std::vector<ProductPart> parts;
  for (u32 number = std::ranges::min(members, {}, &Member::computed).computed + 1; number <= last;
       ++number) {
    Product& due = product(number);
    parts.clear();
    for (const Member& member : members) {
      const std::size_t place = member.warp->index % kWarpsPerGroup;
      if (!std::exchange(due.shares[place].is_due, false)) continue;
      ProductPart& part = parts.emplace_back(std::move(due.shares[place].part));
      for (std::size_t n = 0; n < 4 && !due.form.has_a_in_registers; ++n) {
        const auto rows = std::span(due.a_rows).subspan(place * kRowsOfA + 8 * (n % 2 * 2 + n / 2));
        part.a[n] = core_matrix(shared, rows, due.form.is_a_transposed);
      }
    }
    b.clear();
    for (std::size_t row = 0; row < due.b_rows.size(); row += 8) {
      b.push_back(
          core_matrix(shared, std::span(due.b_rows).subspan(row), due.form.is_b_transposed));
    }
    multiply(due.form, b, parts);
  }
  for (Member& member : members) member.computed = std::max(member.computed, last);
}

bool Warpgroup::try_wait(const Warp& warp, const Op& op, u32 pending) {
  Member& member = member_for(warp);
  if (member.groups.size() <= pending) return true;
  const u32 last = *(member.groups.end() - 1 - pending);
  if (std::ranges::any_of(members_, [&](const Member& m) { return m.started < last; })) {
    return false;
  }
  member.groups.erase(member.groups.begin(), member.groups.end() - pending);
  if (last == member.completed) return true;

  compute(last, members_);
  member.completed = last;
  // Kernels free a buffer from one thread of the four warps, so its wait must stand for them all.
  if (AsyncWatch* watch = watch_of(*warp.block)) {
    std::array<const Issue*, kWarpsPerGroup> issues{};
    std::ranges::transform(product(last).shares, issues.begin(),
                           [](const Share& s) { return &s.issue; });
    watch->await_product(party_of(warp, op, kAllLanes), issues);
  }
  const auto is_done_with = [&](const Member& m) { return m.completed > forgotten_; };
  for (; std::ranges::all_of(members_, is_done_with); ++forgotten_) products_.pop_front();
  return true;
}

/// A copy stands for the register itself, as it does once ptxas has taken it out.
void Warpgroup::copy_registers(Member& member, const Op& op) {
  Register copied;
  bool is_needed = false;
  for (const Slot slot : op.src) {
    if (slot >= program_->product_slots) continue;
    const Register& from = member.registers[slot];
    if (std::tie(from.writer, from.used) > std::tie(copied.writer, copied.used)) copied = from;
  }
  copied.reader = 0;
  for (const Slot slot : op.dst) {
    if (slot >= program_->product_slots) continue;
    is_needed |= std::exchange(member.registers[slot], copied).writer > member.computed;
  }
  if (is_needed || copied.writer > member.computed) compute(member.started, {&member, 1});
}

void Warpgroup::use_registers(const Warp& warp, const Op& op) {
  Member& member = member_for(warp);
  if (op.product_use == ProductUse::copies) {
    copy_registers(member, op);
    return;
  }
  if (warp.block->sanitizer == nullptr) return;
  const u32 pc = program_->pc_of(op);
  const auto check = [&](u32 number, std::string_view message) {
    if (number <= member.completed) return;
    report(member, op, program_->pc_of(*product(number).shares[warp.index % kWarpsPerGroup].op),
           message);
  };
  for (const Slot slot : op.src) {
    if (slot >= program_->product_slots) continue;
    Register& state = member.registers[slot];
    check(state.writer, "an accumulator of a wgmma is read before the wait for that product");
    state.used = member.stretch;
    if (state.written != member.stretch) state.pc = pc;
  }
  for (const Slot slot : op.dst) {
    if (slot >= program_->product_slots) continue;
    Register& state = member.registers[slot];
    check(std::max(state.writer, state.reader),
          "a register of a wgmma is written before the wait for that product");
    state = {.written = member.stretch, .used = member.stretch, .pc = pc};
  }
}

void Warpgroup::report(Member& member, const Op& op, u32 earlier, std::string_view message) {
  watch_of(*member.warp->block)
      ->report(HazardKind::race, message, party_of(*member.warp, op, kAllLanes), earlier);
}

void Warpgroup::check_register(Member& member, const Op& op, Slot slot, bool is_accumulator) {
  const Register& state = member.registers[slot];
  if ((is_accumulator ? state.used : state.written) == member.stretch) {
    report(member, op, state.pc,
           "a register is used and then given to a wgmma, with no wgmma.fence between them");
  }
  if (state.writer <= member.completed) return;
  const Product& earlier = product(state.writer);
  if (is_accumulator && earlier.form.registers() == form_of(op).registers()) return;
  report(
      member, op, program_->pc_of(*earlier.shares[member.warp->index % kWarpsPerGroup].op),
      "an accumulator is given to a wgmma of another shape, or as A, before the wait for its own");
}

void Warpgroup::watch_start(Member& member, const Op& op, Product& product) {
  const Warp& warp = *member.warp;
  if (member.stretch == 1) {
    report(member, op, program_->pc_of(op), "no wgmma.fence comes before a warp's first wgmma");
  }
  for (const Slot slot : reader_of_a(op).src) check_register(member, op, slot, false);
  for (const Op& writer : writers_of_d(op)) {
    for (const Slot slot : writer.dst) check_register(member, op, slot, true);
  }

  AsyncWatch& watch = *watch_of(*warp.block);
  const std::size_t place = warp.index % kWarpsPerGroup;
  Issue& issue = product.shares[place].issue;
  issue = watch.issue(party_of(warp, op, kAllLanes), Actor::warpgroup, warp.index / kWarpsPerGroup);
  issue.actor_time = product.shares[product.first_warp].issue.actor_time;
  watch.access(issue, Access::read, product.b_rows, kPieceBytes);
  if (product.form.has_a_in_registers) return;
  watch.access(issue, Access::read, std::span(product.a_rows).subspan(place * kRowsOfA, kRowsOfA),
               kPieceBytes);
}

}  // namespace ptxemu
