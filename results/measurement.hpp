// What a pass launches, and on a GPU how long it takes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace attncheck {

/// A summary of repeated timings, in milliseconds.
struct Times {
  int runs = 0;
  double median = 0;
  double tail = 0;  // the least time that 95% of the runs kept to
};

inline Times summarise(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const std::size_t n = samples.size();
  return {int(n), (samples[(n - 1) / 2] + samples[n / 2]) / 2, samples[(95 * n + 99) / 100 - 1]};
}

struct LaunchFigures {
  std::int64_t blocks = 0;
  int threads = 0;
  int registers = 0;  // of a thread; 0 if not known
  std::int64_t shared_bytes = 0;
  Times times;
};

struct KernelLaunch : LaunchFigures {
  std::string kernel;
};

struct PassMeasurement {
  std::uint64_t workspace_bytes = 0;
  Times times;
  /// The launcher waits for the device, so the times are sums of its kernels' own.
  bool kernels_alone = false;
  std::vector<KernelLaunch> launches;
};

/// What decides how many blocks run at once. All but the first are of one multiprocessor.
struct DeviceLimits {
  int multiprocessors = 0;
  int threads = 0;
  int blocks = 0;
  int registers = 0;
  std::int64_t shared_bytes = 0;
  std::int64_t reserved_shared_bytes = 0;  // for each block
};

}  // namespace attncheck
