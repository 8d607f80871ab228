#pragma once

#include <functional>

#include "support/integers.hpp"

namespace attncheck {

/// Calls visit(n) for each n below `count`, in any order, on up to `threads` threads (0 for one on
/// each processor). Inside another such loop it uses one. If a call throws, so does this.
void parallel_for(Index count, const std::function<void(Index)>& visit, int threads = 0);

/// The threads that such a loop uses by default.
int default_threads();

/// The threads that the caller may use for work of its own: one inside such a loop.
int spare_threads();

/// Which of its loop's threads the caller is, from 0.
int thread_number();

}  // namespace attncheck
