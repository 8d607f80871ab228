#include "gate/subjects/cuda/worker/cuda_runtime.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

namespace attncheck::worker {
namespace {

void*& handle() {
  static void* loaded = nullptr;
  return loaded;
}

void open(const std::optional<StandIn>& stand_in) {
  constexpr int kFlags = RTLD_NOW | RTLD_GLOBAL;
  handle() = dlopen(stand_in ? stand_in->path.c_str() : "libcudart.so.13", kFlags);
  if (handle() == nullptr && !stand_in) handle() = dlopen(ATTNCHECK_REAL_RUNTIME, kFlags);
  if (handle() == nullptr) {
    throw NoDevice(fmt::format("cannot load the CUDA runtime: {}", dlerror()));
  }
  // The emulator must never be reported as hardware, whatever LD_LIBRARY_PATH says.
  if (is_emulated() != stand_in.has_value()) {
    throw NoDevice("no GPU: the libcudart.so.13 that was found is not the one that was asked for");
  }
  if (stand_in && !RUNTIME(ptxemu_select)(stand_in->architecture.c_str())) {
    throw NoDevice(fmt::format("the emulator has no {}", stand_in->architecture));
  }
}

}  // namespace

void* runtime_symbol(const char* name) {
  return dlsym(handle(), name);
}

bool is_emulated() {
  return RUNTIME(ptxemu_begin) != nullptr;
}

std::string error_text(cudaError_t error) {
  return fmt::format("{} ({})", RUNTIME(cudaGetErrorString)(error),
                     RUNTIME(cudaGetErrorName)(error));
}

std::string load_runtime(const std::optional<StandIn>& stand_in, DeviceLimits& limits) {
  open(stand_in);
  int driver = 0;
  RUNTIME(cudaDriverGetVersion)(&driver);
  if (driver == 0) {
    throw NoDevice("no GPU: no NVIDIA driver is installed");
  }

  cudaDeviceProp device{};
  if (const cudaError_t error = RUNTIME(cudaGetDeviceProperties)(&device, 0);
      error != cudaSuccess) {
    throw NoDevice(fmt::format("no GPU: {}", error_text(error)));
  }
  limits = {device.multiProcessorCount,
            device.maxThreadsPerMultiProcessor,
            device.maxBlocksPerMultiProcessor,
            device.regsPerMultiprocessor,
            std::int64_t(device.sharedMemPerMultiprocessor),
            std::int64_t(device.reservedSharedMemPerBlock)};
  const std::string name = static_cast<const char*>(device.name);
  return stand_in ? name : fmt::format("{} (sm_{}{})", name, device.major, device.minor);
}

}  // namespace attncheck::worker
