#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "gpu/emulator/architecture.hpp"
#include "gpu/emulator/memory.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"

namespace ptxemu {

using Clock = std::chrono::steady_clock;

struct Launch {
  Dim3 grid;
  Dim3 block;
  u32 dynamic_shared_bytes = 0;
  TensorCore tensor_core = kA100;
  /// Decides the order of blocks and of warps. The same seed gives the same bits.
  u64 schedule_seed = 0;
  Clock::time_point deadline = Clock::time_point::max();
  Poison poison = Poison::nan;
  /// If not null, the sanitizer watches the launch and adds to these.
  Observations* observations = nullptr;

  [[nodiscard]] u32 warps() const {
    return static_cast<u32>((block.count() + kLanes - 1) / kLanes);
  }
};

bool has_valid_shape(const Launch& launch);

/// Why a device would not start it. `shared_limit` is for static and dynamic memory together.
std::optional<std::string> why_refused(const Program& program, const Launch& launch,
                                       std::size_t shared_limit);

/// Runs a kernel to its end, a block at a time. `arguments` has a pointer to each parameter.
/// Throws Fault, Timeout or Unmodelled, saying where the kernel was.
void run_kernel(const Program& program, const Launch& launch, GlobalMemory& memory,
                std::span<const void* const> arguments);

}  // namespace ptxemu
