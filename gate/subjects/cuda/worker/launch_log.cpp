#include "gate/subjects/cuda/worker/launch_log.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "gate/subjects/cuda/worker/cuda_runtime.hpp"
#include "gpu/emulator/names.hpp"

namespace attncheck::worker {
namespace {

struct State {
  std::mutex mutex;
  std::map<const void*, std::string> names;  // by the host's stub, or a library's handle
  std::map<const void*, const void*> stubs;  // by the runtime's handle
  Launching launching = Launching::plain;
  LaunchLog log;
};

State& state() {
  static auto* const kState = new State;  // never destroyed, since LastWords reads it at exit
  return *kState;
}

/// `start` makes the launch. In the calls that are `per_thread`, no stream means the thread's own.
template <class Start>
cudaError_t record(LoggedLaunch launch, bool per_thread, const Start& start) {
  const std::scoped_lock lock(state().mutex);
  if (per_thread && launch.stream == nullptr) launch.stream = cudaStreamPerThread;
  if (const auto stub = state().stubs.find(launch.function); stub != state().stubs.end()) {
    launch.function = stub->second;
  }
  const auto known = state().names.find(launch.function);
  launch.name = known == state().names.end() ? "an unnamed kernel" : known->second;

  const Launching launching = state().launching;
  const bool is_timed = launching == Launching::timed || launching == Launching::timed_apart;
  if (launching == Launching::timed_apart) {
    give_host_a_head_start(launch.stream, std::chrono::milliseconds(1));
  }
  if (is_timed) launch.interval.start = record_event(launch.stream);
  const cudaError_t error = launching == Launching::withheld ? cudaSuccess : start();
  if (is_timed) launch.interval.end = record_event(launch.stream);

  LaunchLog& log = state().log;
  if (error == cudaSuccess) {
    log.launches.push_back(std::move(launch));
  } else if (log.error == cudaSuccess) {
    log.error = error;
    log.refused_kernel = launch.name;
  }
  return error;
}

void note_wait() {
  const std::scoped_lock lock(state().mutex);
  state().log.host_waited = true;
}

}  // namespace

void give_host_a_head_start(cudaStream_t stream, std::chrono::milliseconds pause) {
  const auto sleep = [](void* duration) {
    std::this_thread::sleep_for(std::bit_cast<std::chrono::milliseconds>(duration));
  };
  RUNTIME(cudaLaunchHostFunc)(stream, sleep, std::bit_cast<void*>(pause));
}

Event record_event(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  if (RUNTIME(cudaEventCreate)(&event) != cudaSuccess) return {};
  RUNTIME(cudaEventRecord)(event, stream);
  return {event, RUNTIME(cudaEventDestroy)};
}

std::vector<std::string> LaunchLog::kernels() const {
  std::vector<std::string> names;
  for (const LoggedLaunch& launch : launches) {
    if (std::ranges::count(names, launch.name) == 0) names.push_back(launch.name);
  }
  return names;
}

void begin_launch_log(Launching launching) {
  const std::scoped_lock lock(state().mutex);
  state().log = {};
  state().launching = launching;
}

LaunchLog take_launch_log() {
  const std::scoped_lock lock(state().mutex);
  state().launching = Launching::plain;
  return std::exchange(state().log, {});
}

}  // namespace attncheck::worker

using attncheck::worker::note_wait;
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
  if (error != cudaSuccess) return record({stub}, false, [error] { return error; });
  const std::scoped_lock lock(state().mutex);
  state().stubs[*kernel] = stub;
  return error;
}

#if CUDART_VERSION >= 12080
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  const cudaError_t error = RUNTIME(cudaLibraryGetKernel)(kernel, library, name);
  const std::scoped_lock lock(state().mutex);
  if (error == cudaSuccess) state().names[*kernel] = ptxemu::readable_name(name);
  return error;
}
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the lists come with theirs
#define WATCH_WAIT(function, parameters, arguments) \
  cudaError_t function parameters {                 \
    note_wait();                                    \
    return RUNTIME(function) arguments;             \
  }
// NOLINTEND(bugprone-macro-parentheses)
WATCH_WAIT(cudaDeviceSynchronize, (), ())
WATCH_WAIT(cudaStreamSynchronize, (cudaStream_t stream), (stream))
WATCH_WAIT(cudaEventSynchronize, (cudaEvent_t event), (event))
WATCH_WAIT(cudaFree, (void* memory), (memory))
WATCH_WAIT(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind),
           (to, from, bytes, kind))

// Six calls with one signature, and two with another.
#define WATCH_LAUNCH(function, per_thread)                                                         \
  cudaError_t function(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, \
                       cudaStream_t stream) {                                                      \
    return record({kernel, grid, block, shared, stream}, per_thread, [&] {                         \
      return RUNTIME(function)(kernel, grid, block, arguments, shared, stream);                    \
    });                                                                                            \
  }
WATCH_LAUNCH(__cudaLaunchKernel, false)
WATCH_LAUNCH(__cudaLaunchKernel_ptsz, true)
WATCH_LAUNCH(cudaLaunchKernel, false)
WATCH_LAUNCH(cudaLaunchKernel_ptsz, true)
WATCH_LAUNCH(cudaLaunchCooperativeKernel, false)
WATCH_LAUNCH(cudaLaunchCooperativeKernel_ptsz, true)

#define WATCH_CONFIGURED_LAUNCH(function, per_thread)                                            \
  cudaError_t function(const cudaLaunchConfig_t* c, const void* kernel, void** arguments) {      \
    return record({kernel, c->gridDim, c->blockDim, c->dynamicSmemBytes, c->stream}, per_thread, \
                  [&] { return RUNTIME(function)(c, kernel, arguments); });                      \
  }
WATCH_CONFIGURED_LAUNCH(cudaLaunchKernelExC, false)
WATCH_CONFIGURED_LAUNCH(cudaLaunchKernelExC_ptsz, true)

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
