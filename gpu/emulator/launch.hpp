#pragma once

#include <chrono>
#include <span>

#include "gpu/emulator/architecture.hpp"
#include "gpu/emulator/memory.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"
#include "gpu/emulator/settings.hpp"

namespace ptxemu {

using Clock = std::chrono::steady_clock;

/// What the host gives between <<< and >>>.
struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  u32 dynamic_shared_bytes = 0;
  std::optional<Dim3> cluster;  // in blocks

  [[nodiscard]] Dim3 cluster_size() const { return cluster.value_or(Dim3{}); }
  /// The grid, in clusters.
  [[nodiscard]] Dim3 clusters() const;
  /// Blocks are numbered cluster after cluster, and by their rank within one.
  [[nodiscard]] Dim3 block_numbered(u64 number) const;
};

/// One launch as a Device starts it.
struct Launch : LaunchShape {
  TensorCore tensor_core = kA100;
  Settings settings;
  Clock::time_point deadline = Clock::time_point::max();
  /// If not null, the sanitizer watches the launch and adds to these.
  Observations* observations = nullptr;
  u64 resident_blocks = 1;  // that the device holds at once

  [[nodiscard]] u32 warps() const {
    return static_cast<u32>((block.count() + kLanes - 1) / kLanes);
  }
};

/// Runs a kernel to its end, as if a cluster at a time, unless one waits for another. `arguments`
/// has a pointer to each parameter. Throws Fault, Timeout or Unmodelled, saying where the kernel
/// was.
void run_kernel(const Program& program, const Launch& launch, GlobalMemory& memory,
                std::span<const void* const> arguments);

}  // namespace ptxemu
