// The state behind the stand-in for libcudart. It gives a Device CUDA's handles and error codes.
// All work is done at once, so streams and events have nothing to wait for.
#pragma once

#include <cuda_runtime_api.h>

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "gpu/emulator/device.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/runtime/control.hpp"

namespace ptxemu {

template <class T>
cudaError_t answer(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

class Runtime {
 public:
  /// The embedded code of one translation unit.
  struct Image {
    const void* fatbin = nullptr;
    Module* module = nullptr;              // read on first use
    std::map<std::string, int> registers;  // likewise
  };

  struct Symbol {
    Image* image = nullptr;
    std::string name;
    std::optional<std::size_t> shared_limit;  // of dynamic shared memory, if a kernel has set one
    bool has_large_clusters = false;
  };

  /// Runs call(runtime) under the lock, and records what it returns or throws as CUDA would.
  template <class Call>
  static cudaError_t enter(const Call& call) {
    Runtime& runtime = instance();
    const std::scoped_lock lock(runtime.mutex_);
    cudaError_t error = cudaSuccess;
    try {
      error = call(runtime);
    } catch (...) {
      error = runtime.record_exception();
    }
    if (error != cudaSuccess) runtime.last_error = error;
    return error;
  }

  static Runtime& instance();

  void begin(const Settings& settings);
  Outcome outcome(const char** message);

  /// Loads the symbol's image if this is its first use.
  Module& module_of(const Symbol& symbol);
  LoadedKernel kernel_of(const Symbol& kernel);
  cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                     std::size_t shared_bytes, std::optional<Dim3> cluster = {});

  Device device;
  std::string refusal;  // why the first refused launch was refused
  std::list<Image> images;
  std::map<const void*, Symbol> kernels;    // by the address of the host's stub
  std::map<const void*, Symbol> variables;  // by the address of the host's shadow
  cudaError_t last_error = cudaSuccess;
  /// A fault is reported by the next call that waits for the device, and by all after it.
  cudaError_t fault = cudaSuccess;

 private:
  cudaError_t record_exception();

  std::mutex mutex_;
  Outcome outcome_ = Outcome::fine;
  std::string message_;
  std::set<std::string> unmodelled_;
};

}  // namespace ptxemu
