// The worker defines the runtime's launch calls itself, so a subject's launches pass through it on
// their way to either runtime. That gives the kernels' names, and errors that the subject ignores.
#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <vector>

namespace attncheck::worker {

struct LaunchLog {
  std::vector<std::string> kernels;  // each once, in order
  cudaError_t error = cudaSuccess;   // of the first launch that was refused
  std::string refused_kernel;
};

/// What has been launched since the last call.
LaunchLog take_launch_log();

}  // namespace attncheck::worker
