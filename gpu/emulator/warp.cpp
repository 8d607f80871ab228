#include "gpu/emulator/warp.hpp"

#include <hwy/highway.h>

#include "gpu/emulator/errors.hpp"

namespace ptxemu {

namespace hn = hwy::HWY_NAMESPACE;

Mask true_lanes(const Plane& predicate) {
  const hn::FixedTag<u32, 8> d;
  std::array<u8, 8> bits{};  // Highway may write eight bytes
  Mask mask = 0;
  for (int first = 0; first < kLanes; first += 8) {
    hn::StoreMaskBits(d, hn::Load(d, &predicate[first]) != hn::Zero(d), bits.data());
    mask |= Mask{bits[0]} << first;
  }
  return mask;
}

void blend(Plane& to, const Plane& from, Mask active) {
  const hn::FixedTag<u32, 8> d;
  for (int first = 0; first < kLanes; first += 8) {
    const auto on = hn::TestBit(hn::Set(d, active >> first), hn::Set(d, 1) << hn::Iota(d, 0));
    hn::Store(hn::IfThenElse(on, hn::Load(d, &from[first]), hn::Load(d, &to[first])), d,
              &to[first]);
  }
}

void Warp::bad_access(Space space, u64 address, u32 bytes, int lane, Access access,
                      bool in_bounds) const {
  const u64 window = space == Space::generic ? address >> 32 << 32 : 0;
  const auto inside = [&](std::string_view name, std::size_t size) {
    return fmt::format("offset {} of {} bytes of {}", s32(address), size, name);
  };
  std::string place = block->global.describe(address);
  if (space == Space::shared || window == kSharedWindow) {
    place = inside("shared memory", block->shared.size());
  } else if (space == Space::local || window == kLocalWindow) {
    place = inside("local memory", block->program.local_bytes);
  } else if (space == Space::param || window == kParamWindow) {
    place = inside("parameters", block->parameters.size());
  }
  throw Fault("{} {} of {} bytes at {}", in_bounds ? "misaligned" : "out-of-bounds",
              access == Access::read ? "read" : "write", bytes, place)
      .in_lane(lane);
}

}  // namespace ptxemu
