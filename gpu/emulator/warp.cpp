#include "gpu/emulator/warp.hpp"

#include <fmt/format.h>
#include <hwy/highway.h>

namespace ptxemu {

namespace hn = hwy::HWY_NAMESPACE;

Mask lanes_equal_to(u32 value, const Plane& plane) {
  const hn::FixedTag<u32, 8> d;
  std::array<u8, 8> bits{};  // Highway may write eight bytes
  Mask mask = 0;
  for (int first = 0; first < kLanes; first += 8) {
    hn::StoreMaskBits(d, hn::Load(d, &plane[first]) == hn::Set(d, value), bits.data());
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

std::string BlockState::describe(Space space, u64 address) const {
  const auto inside = [&](std::string_view name, std::size_t size) {
    return fmt::format("offset {} of {} bytes of {}", s32(address), size, name);
  };
  switch (space) {
    case Space::shared: return inside("shared memory", shared.size());
    case Space::local: return inside("local memory", program.local_bytes);
    case Space::param: return inside("parameters", parameters.size());
    default: return global.describe(address);
  }
}

}  // namespace ptxemu
