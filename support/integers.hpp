// The type of every size and position, and division that rounds up.
#pragma once

#include <cstdint>

namespace attncheck {

using Index = std::int64_t;

/// How many pieces of that size it takes to cover n.
inline Index ceil_div(Index n, Index piece) {
  return (n + piece - 1) / piece;
}

inline Index round_up(Index n, Index multiple) {
  return ceil_div(n, multiple) * multiple;
}

}  // namespace attncheck
