// The state behind the stand-in for libcudart: one device, on which all work is done at once, so
// that streams and events have nothing to wait for.
#pragma once

#include <cuda_runtime_api.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/module.hpp"
#include "gpu/emulator/runtime/control.hpp"

namespace ptxemu {

cudaDeviceProp device_properties();

class Runtime {
 public:
  /// The embedded code of one translation unit.
  struct Image {
    const void* fatbin = nullptr;
    std::unique_ptr<Module> module;        // read on first use
    std::map<std::string, int> registers;  // likewise
  };

  struct Symbol {
    Image* image = nullptr;
    std::string name;
    std::optional<std::size_t> shared_limit;  // of dynamic shared memory, if a kernel has set one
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

  Module& module_of(const Symbol& symbol);
  const Program& program_of(const Symbol& kernel);
  /// Of a thread. 0 if the library has no machine code for this device.
  int registers_of(const Symbol& kernel);
  cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                     std::size_t shared_bytes);

  const Architecture* architecture = kArchitectures.data();
  GlobalMemory memory;
  Observations observations;
  std::string refusal;
  std::list<Image> images;
  std::map<const void*, Symbol> kernels;    // by the address of the host's stub
  std::map<const void*, Symbol> variables;  // by the address of the host's shadow
  cudaError_t last_error = cudaSuccess;
  /// A fault is reported by the next call that waits for the device, and by all after it.
  cudaError_t fault = cudaSuccess;

 private:
  cudaError_t record_exception();

  std::mutex mutex_;
  Settings settings_;
  Clock::time_point deadline_ = Clock::time_point::max();
  u64 launches_ = 0;
  Outcome outcome_ = Outcome::fine;
  std::string message_;
  std::set<std::string> unmodelled_;
};

}  // namespace ptxemu
