#include "support/progress.hpp"

#include <mutex>

#include "support/parallel.hpp"

namespace attncheck {

void for_each_with_progress(std::size_t count, std::string_view what, const Progress& progress,
                            const std::function<void(std::size_t)>& visit, int threads) {
  std::mutex mutex;
  std::size_t done = 0;
  if (progress && count > 0) progress(0, count, what);
  const auto step = [&](Index n) {
    visit(n);
    const std::scoped_lock lock(mutex);
    if (progress) progress(++done, count, what);
  };
  parallel_for(Index(count), step, threads);
}

}  // namespace attncheck
