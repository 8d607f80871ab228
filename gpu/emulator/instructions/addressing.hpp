// What the instructions that touch memory share.
#pragma once

#include <type_traits>

#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {

/// Each lane's address: two sources, starting at `first`, plus the op's offset.
class Addresses {
 public:
  Addresses(Warp& warp, const Op& op, std::size_t first = 0)
      : base_(warp, op.src.begin() + first), offset_(op.immediate) {}

  u64 operator[](int lane) const { return base_[lane] + offset_; }

 private:
  LaneReader<u64> base_;
  u64 offset_;
};

/// Calls choose.operator()<S>() for the space given at run time.
template <class Choose>
Handler in_space(Space space, const Choose& choose) {
  switch (space) {
    case Space::global: return choose.template operator()<Space::global>();
    case Space::shared: return choose.template operator()<Space::shared>();
    case Space::local: return choose.template operator()<Space::local>();
    case Space::param: return choose.template operator()<Space::param>();
    default: return choose.template operator()<Space::generic>();
  }
}

/// Takes the ordering, the scope and the cache hints, and returns the scope of the access. One
/// that releases gets a fence before it. An atomic is relaxed unless it says otherwise.
Scope take_memory_order(Decoding& d, bool is_atomic = false);

}  // namespace ptxemu
