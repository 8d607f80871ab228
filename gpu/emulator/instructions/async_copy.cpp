// cp.async. The source is read at once, and the target holds NaN until the wait that covers the
// copy. So neither the new data nor the old can be relied on in between.

#include <algorithm>
#include <cstring>

#include "gpu/emulator/async/small_copies.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"

namespace ptxemu {
namespace {

/// Reads `count` bytes for each of the lanes, into their data.
void read_source(Warp& warp, const Op& op, Mask lanes, u32 count, const Accesses& targets) {
  if (count > targets.bytes) {
    throw Fault("cp.async reads {} bytes for a copy of {}", count, targets.bytes)
        .in_lane(std::countr_zero(lanes));
  }
  if (count == 0) return;
  Accesses reads = accesses_of(warp, op, Access::read, count, lanes);
  reads.alignment = targets.bytes;
  perform(warp, reads);
  for_each_lane(lanes,
                [&](int lane) { copy_bytes(targets.data_of(lane), reads.host[lane], count); });
}

/// Sources: the global address, the shared address and its offset, and how many bytes to read.
/// The rest of the bytes are zero.
template <u32 Bytes>
void copy(Warp& warp, const Op& op, Mask active) {
  std::array<std::byte, std::size_t{kLanes} * Bytes> data{};
  Accesses targets(op, Access::copy, Bytes, active);
  targets.space = Space::shared;
  targets.data = data.data();
  const Plane& to = warp[op.src[2]];
  const Plane& to_offset = warp[op.src[3]];
  for (int lane = 0; lane < kLanes; ++lane) targets.address[lane] = to[lane] + to_offset[lane];

  const Plane& counts = warp[op.src[4]];
  for (Mask left = active; left != 0;) {
    const u32 count = counts[std::countr_zero(left)];
    const Mask alike = left & lanes_equal_to(count, counts);
    read_source(warp, op, alike, count, targets);
    left &= ~alike;
  }
  perform(warp, targets);
  for_each_lane(active, [&](int lane) {
    PendingCopy& pending = warp.copies.emplace_back();
    pending.to = targets.host[lane];
    pending.bytes = Bytes;
    pending.lane = static_cast<u8>(lane);
    pending.group = warp.committed_groups[lane];
    pending.arrivals = warp.copy_arrivals;
    std::memcpy(pending.data.data(), &data[Bytes * lane], Bytes);
    std::fill_n(pending.to, Bytes, byte_of(Poison::nan));
  });
}

void commit_group(Warp& warp, const Op& /*op*/, Mask active) {
  for_each_lane(active, [&](int lane) { ++warp.committed_groups[lane]; });
}

/// Completes all but the newest `immediate` committed groups.
void wait_group(Warp& warp, const Op& op, Mask active) {
  land_copies(warp, active, [&](const PendingCopy& pending) {
    return warp.committed_groups[pending.lane] - pending.group > op.immediate;
  });
}

u32 bytes_unless_ignored(Pred ignore, u32 bytes) {
  return is_set(ignore) ? 0 : bytes;
}

void decode_copy(Decoding& d) {
  const bool has_policy = d.take("L2::cache_hint");
  take_memory_order(d);
  Decoding::require(d.take("global") && d.take_space() == Space::shared);
  const u64 bytes = d.term(2).bits;
  Decoding::require(bytes == 4 || bytes == 8 || bytes == 16);

  Value read = d.constant(bytes, Type::u32);
  if (d.operand_count() > (has_policy ? 4 : 3)) {
    const std::string_view name = d.term(3).name;
    const bool is_predicate = !name.empty() && d.builder().symbols.find(name).bytes == 1;
    read = is_predicate ? d.compute(lanewise<bytes_unless_ignored>, {d.source(3, Type::pred), read})
                        : d.source(3, Type::u32);
  }
  Op target;
  d.add_address(target, 0, Space::shared);

  Op op;
  op.run = std::array{copy<4>, copy<8>, copy<16>}.at(bytes / 8);
  d.add_address(op, 1, Space::global);
  op.src.push(target.src[0]);
  op.src.push(d.constant(target.immediate, Type::u32)[0]);
  op.src.push(read[0]);
  d.emit(op);
}

void decode_cp(Decoding& d) {
  d.take_one({"async"});
  const auto emit = [&](Handler run, u64 pending_groups) {
    Op op;
    op.run = run;
    op.immediate = static_cast<s64>(pending_groups);
    d.emit(op);
  };
  if (d.take("bulk")) {
    decode_bulk_copy(d);
  } else if (d.take("mbarrier")) {
    decode_copy_arrival(d);
  } else if (d.take("commit_group")) {
    emit(commit_group, 0);
  } else if (d.take("wait_group")) {
    emit(wait_group, d.term(0).bits);
  } else if (d.take("wait_all")) {
    emit(commit_group, 0);
    emit(wait_group, 0);
  } else {
    decode_copy(d);
  }
}

}  // namespace

DecoderTable async_copy_instructions() {
  return {{"cp", decode_cp}};
}

}  // namespace ptxemu
