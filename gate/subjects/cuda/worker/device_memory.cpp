#include "gate/subjects/cuda/worker/device_memory.hpp"

#include <fmt/format.h>

namespace attncheck::worker {

void check(cudaError_t error, std::string_view doing) {
  if (error != cudaSuccess) {
    throw Stop(Status::not_run, fmt::format("cannot {}: {}", doing, error_text(error)));
  }
}

DeviceMemory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(RUNTIME(cudaMalloc)(&memory, bytes), fmt::format("allocate {} bytes on the device", bytes));
  return DeviceMemory(static_cast<std::byte*>(memory));
}

void download(void* to, const std::byte* from, std::size_t bytes) {
  check(RUNTIME(cudaMemcpy)(to, from, bytes, cudaMemcpyDeviceToHost), "copy from the device");
}

}  // namespace attncheck::worker
