// The worker's own use of the device.
#pragma once

#include <memory>

#include "gate/subjects/cuda/protocol.hpp"
#include "gate/subjects/cuda/worker/cuda_runtime.hpp"

namespace attncheck::worker {

using Status = protocol::Reply::Status;

/// Ends a pass early.
class Stop : public std::runtime_error {
 public:
  Stop(Status why, const std::string& message) : std::runtime_error(message), status(why) {}

  Status status;
};

/// Stops the pass as not run if one of the worker's own calls failed: the subject is not at fault.
void check(cudaError_t error, std::string_view doing);

struct Free {
  void operator()(std::byte* memory) const { RUNTIME(cudaFree)(memory); }
};
using DeviceMemory = std::unique_ptr<std::byte, Free>;

DeviceMemory allocate(std::size_t bytes);
void download(void* to, const std::byte* from, std::size_t bytes);

/// The allocation of each of a request's buffers.
using Allocations = std::map<Operand, DeviceMemory>;

}  // namespace attncheck::worker
