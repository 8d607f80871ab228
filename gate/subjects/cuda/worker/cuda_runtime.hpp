// The worker's CUDA runtime: the real one, or the emulator's stand-in. It is loaded before the
// subject, which then binds to it by its name.
#pragma once

#include <cuda_runtime_api.h>

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>

#include "gate/subjects/cuda/protocol.hpp"
#include "gate/subjects/cuda/worker/imports.hpp"
#include "gpu/emulator/runtime/control.hpp"

namespace attncheck::worker {

class NoDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct StandIn {
  std::filesystem::path folder;
  std::string architecture;
};

/// Loads the stand-in, or else the real runtime, in the version that the subject is linked to.
/// Describes the device in the greeting. Throws NoDevice.
void load_runtime(const std::optional<StandIn>& stand_in, const Imports& subject,
                  protocol::Greeting& greeting);

/// The address of a function of the loaded runtime, or null if it has none of that name.
void* runtime_symbol(const char* name);

bool is_emulated();

/// An error's text and name, as in "out of memory (cudaErrorMemoryAllocation)"
std::string error_text(cudaError_t error);

}  // namespace attncheck::worker

/// A function of the loaded runtime, with the type that its header declares.
#define RUNTIME(function) \
  reinterpret_cast<decltype(&(function))>(::attncheck::worker::runtime_symbol(#function))
