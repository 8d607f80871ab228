// How a cp.async of 4 to 16 bytes lands, whether a wait or an mbarrier asks for it.
#pragma once

#include <cstring>

#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {

/// Nearly all copies have 16 bytes, which then take one instruction.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t count) {
  count == 16 ? std::memcpy(to, from, 16) : std::memcpy(to, from, count);
}

/// Lands those copies of the lanes for which is_due(copy) holds.
template <class IsDue>
void land_copies(Warp& warp, Mask lanes, const IsDue& is_due) {
  std::erase_if(warp.copies, [&](const PendingCopy& pending) {
    if (!has_lane(lanes, pending.lane) || !is_due(pending)) return false;
    copy_bytes(pending.to, pending.data.data(), pending.bytes);
    if (warp.block->sanitizer != nullptr) warp.block->sanitizer->land(warp, pending);
    return true;
  });
}

}  // namespace ptxemu
