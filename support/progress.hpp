#pragma once

#include <functional>
#include <string_view>

namespace attncheck {

/// Is given how many things are done, of how many, and what they are. Calls do not overlap.
using Progress = std::function<void(std::size_t, std::size_t, std::string_view)>;

/// A parallel_for() that reports its progress after each step, unless `progress` is empty.
void for_each_with_progress(std::size_t count, std::string_view what, const Progress& progress,
                            const std::function<void(std::size_t)>& visit, int threads = 0);

}  // namespace attncheck
