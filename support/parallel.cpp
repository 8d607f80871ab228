#include "support/parallel.hpp"

#include <omp.h>

#include <exception>

namespace attncheck {

int default_threads() {
  return omp_get_max_threads();
}

int spare_threads() {
  return omp_in_parallel() != 0 ? 1 : default_threads();
}

int thread_number() {
  return omp_get_thread_num();
}

void parallel_for(Index count, const std::function<void(Index)>& visit, int threads) {
  if (threads == 0) threads = default_threads();
  std::exception_ptr error;  // it must not leave the region

  // With one thread the region is not parallel, so the loops inside it are free to be.
#pragma omp parallel for schedule(monotonic : dynamic) \
    num_threads(threads) if (count > 1 && threads > 1)
  for (Index n = 0; n < count; ++n) {
    try {
      visit(n);
    } catch (...) {
#pragma omp critical(parallel_for_error)
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace attncheck
