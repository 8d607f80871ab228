#include "gate/subjects/worker/launch_log.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "gate/subjects/worker/cuda_runtime.hpp"
#include "gpu/emulator/names.hpp"

namespace attncheck::worker {
namespace {

struct State {
  std::mutex mutex;
  std::map<const void*, std::string> names;  // by the host's stub, and by the runtime's handle
  LaunchLog log;
};

State& state() {
  static State instance;
  return instance;
}

cudaError_t record(const void* kernel, cudaError_t error) {
  const std::scoped_lock lock(state().mutex);
  const auto known = state().names.find(kernel);
  const std::string name = known == state().names.end() ? "an unnamed kernel" : known->second;
  LaunchLog& log = state().log;
  if (error == cudaSuccess && std::ranges::count(log.kernels, name) == 0) {
    log.kernels.push_back(name);
  }
  if (error != cudaSuccess && log.error == cudaSuccess) {
    log.error = error;
    log.refused_kernel = name;
  }
  return error;
}

}  // namespace

LaunchLog take_launch_log() {
  const std::scoped_lock lock(state().mutex);
  return std::exchange(state().log, {});
}

}  // namespace attncheck::worker

using attncheck::worker::record;
using attncheck::worker::state;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): NVIDIA's names
extern "C" {

void __cudaRegisterFunction(void** module, const char* stub, char* device_function,
                            const char* name, int thread_limit, uint3* tid, uint3* bid, dim3* block,
                            dim3* grid, int* warp_size) {
  RUNTIME(__cudaRegisterFunction)(module, stub, device_function, name, thread_limit, tid, bid,
                                  block, grid, warp_size);
  const std::scoped_lock lock(state().mutex);
  state().names[stub] = ptxemu::readable_name(name);
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  const cudaError_t error = RUNTIME(__cudaGetKernel)(kernel, stub);
  if (error != cudaSuccess) return record(stub, error);
  const std::scoped_lock lock(state().mutex);
  state().names[*kernel] = state().names[stub];
  return error;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  const cudaError_t error = RUNTIME(cudaLibraryGetKernel)(kernel, library, name);
  const std::scoped_lock lock(state().mutex);
  if (error == cudaSuccess) state().names[*kernel] = ptxemu::readable_name(name);
  return error;
}

// Six calls with one signature, and two with another.
#define WATCH_LAUNCH(function)                                                                     \
  cudaError_t function(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, \
                       cudaStream_t stream) {                                                      \
    return record(kernel, RUNTIME(function)(kernel, grid, block, arguments, shared, stream));      \
  }
WATCH_LAUNCH(__cudaLaunchKernel)
WATCH_LAUNCH(__cudaLaunchKernel_ptsz)
WATCH_LAUNCH(cudaLaunchKernel)
WATCH_LAUNCH(cudaLaunchKernel_ptsz)
WATCH_LAUNCH(cudaLaunchCooperativeKernel)
WATCH_LAUNCH(cudaLaunchCooperativeKernel_ptsz)

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return record(kernel, RUNTIME(cudaLaunchKernelExC)(config, kernel, arguments));
}

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* config, const void* kernel,
                                     void** arguments) {
  return record(kernel, RUNTIME(cudaLaunchKernelExC_ptsz)(config, kernel, arguments));
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
