// What the instructions that touch memory share.
#pragma once

#include "gpu/emulator/access.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {

/// The accesses of an op whose first two sources are a base address, to which its offset is added.
inline Accesses accesses_of(Warp& warp, const Op& op, Access access, u32 bytes, Mask active) {
  Accesses accesses(op, access, bytes, active);
  const LaneReader<u64> base(warp, op.src.begin());
  const u64 offset = op.immediate;
  for (int lane = 0; lane < kLanes; ++lane) accesses.address[lane] = base[lane] + offset;
  return accesses;
}

/// Takes .v2, .v4 or .v8. Without one, the length is 1.
std::size_t take_vector_length(Decoding& d);

/// Takes the ordering, the scope and the cache hints, and returns the scope of the access. One
/// that releases gets a fence before it. An atomic is relaxed unless it says otherwise.
Scope take_memory_order(Decoding& d, bool is_atomic = false);

/// Takes the operation of an atomic or a reduction, and returns the op's mode for it.
u8 take_update(Decoding& d);

/// Null if that mode has no meaning for the type.
AtomicUpdate update_of(Type type, u8 mode);

}  // namespace ptxemu
