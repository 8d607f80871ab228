#pragma once

#include <cstddef>
#include <vector>

namespace attncheck {

/// Rows that pick one value on each axis, such that every pair of values of every two axes is in
/// some row. `sizes` has the number of values on each axis. The result depends on nothing else.
std::vector<std::vector<std::size_t>> pairwise(const std::vector<std::size_t>& sizes);

}  // namespace attncheck
