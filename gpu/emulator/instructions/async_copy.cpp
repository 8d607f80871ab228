// cp.async. The source is read at once, and the target holds NaN until the wait that covers the
// copy. So neither the new data nor the old can be relied on in between.

#include <algorithm>
#include <cstring>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {
namespace {

/// Sources: the global address, the shared address and its offset, and how many bytes to read.
/// The rest of the `mode` bytes are zero.
void copy(Warp& warp, const Op& op, Mask active) {
  const Addresses from(warp, op);
  const Plane& to = warp[op.src[2]];
  const Plane& to_offset = warp[op.src[3]];
  const Plane& read = warp[op.src[4]];
  const u32 bytes = op.mode;

  for_each_lane(active, [&](int lane) {
    if (read[lane] > bytes) {
      throw Fault("cp.async reads {} bytes for a copy of {}", read[lane], bytes).in_lane(lane);
    }
    PendingCopy pending{nullptr, {}, op.mode, static_cast<u8>(lane), warp.committed_groups[lane]};
    if (read[lane] != 0) {
      const Touch source{Space::global, Access::read,
                         lane,          read[lane],
                         from[lane],    warp.block->global.find(from[lane], read[lane])};
      std::memcpy(pending.data.data(), warp.admit(source, bytes), read[lane]);
    }
    pending.to = warp.resolve<Space::shared>(to[lane] + to_offset[lane], bytes, lane, Access::copy,
                                             pending.data.data());
    std::fill_n(pending.to, bytes, byte_of(Poison::nan));
    warp.copies.push_back(pending);
  });
}

void commit_group(Warp& warp, const Op& /*op*/, Mask active) {
  for_each_lane(active, [&](int lane) { ++warp.committed_groups[lane]; });
}

/// Completes all but the newest `immediate` committed groups.
void wait_group(Warp& warp, const Op& op, Mask active) {
  std::erase_if(warp.copies, [&](const PendingCopy& pending) {
    const u32 age = warp.committed_groups[pending.lane] - pending.group;
    if (!has_lane(active, pending.lane) || age <= op.immediate) return false;
    std::memcpy(pending.to, pending.data.data(), pending.bytes);
    if (warp.block->sanitizer != nullptr) warp.block->sanitizer->land(warp, pending);
    return true;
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
  op.run = copy;
  op.mode = static_cast<u8>(bytes);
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
  if (d.take("commit_group")) {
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
