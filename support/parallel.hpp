#pragma once

#include <functional>

#include "support/integers.hpp"

namespace attncheck {

/// Calls visit(n) for each n below `count`, in any order, on up to `threads` threads (0 for one on
/// each processor). Inside another such loop it uses one. If a call throws, so does this.
void parallel_for(Index count, const std::function<void(Index)>& visit, int threads = 0);

}  // namespace attncheck
