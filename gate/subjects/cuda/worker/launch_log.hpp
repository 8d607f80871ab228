// The worker defines the runtime's launch calls itself, so a subject's launches pass through it on
// their way to either runtime. That gives the kernels' names, and errors that the subject ignores.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace attncheck::worker {

using Event = std::shared_ptr<CUevent_st>;

/// Records a new event on a stream. A failure shows only when the event is read.
Event record_event(cudaStream_t stream);

struct Interval {
  Event start;
  Event end;
};

struct LoggedLaunch {
  const void* function = nullptr;
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;  // dynamic
  cudaStream_t stream = nullptr;
  std::string name;
  Interval interval;  // if it was timed
};

struct LaunchLog {
  std::vector<LoggedLaunch> launches;
  cudaError_t error = cudaSuccess;  // of the first launch that was refused
  std::string refused_kernel;
  bool host_waited = false;  // for the device, as it does to copy or to allocate

  /// The names of the kernels that were launched, each once, in order.
  [[nodiscard]] std::vector<std::string> kernels() const;
};

enum class Launching : std::uint8_t {
  plain,
  timed,
  timed_apart,  // each behind a pause of its own, for a launcher that lets the device run dry
  withheld,
};

/// The host may take longer to launch a small kernel than the device to run it. What is queued
/// behind this pause is timed without that.
void give_host_a_head_start(cudaStream_t stream, std::chrono::milliseconds pause);

void begin_launch_log(Launching launching);

/// What has been launched since the log began. Later launches are plain.
LaunchLog take_launch_log();

}  // namespace attncheck::worker
