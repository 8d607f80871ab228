// The devices that the emulator can stand in for. Limits are from the table of compute capabilities
// in the CUDA programming guide.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "gpu/emulator/program.hpp"
#include "gpu/emulator/tensor_core.hpp"

namespace ptxemu {

// The same on all of them.
inline constexpr Dim3 kLargestGrid{INT32_MAX, 65535, 65535};
inline constexpr Dim3 kLargestBlock{1024, 1024, 64};
inline constexpr u32 kMostThreads = 1024;
inline constexpr u32 kLargestPortableCluster = 8;
inline constexpr u32 kLargestCluster = 16;  // if a kernel opts in
inline constexpr u32 kRegistersPerMultiprocessor = 65536;
inline constexpr std::size_t kDefaultSharedBytes = 48UL << 10;  // unless a kernel opts in
inline constexpr std::size_t kReservedSharedBytes = 1024;       // for each block
inline constexpr std::size_t kSharedUnit = 128;  // in which a block's bytes are allotted
inline constexpr std::size_t kGlobalBytes = 40UL << 30;

/// How many warps a multiprocessor has registers for. Each of its four schedulers has a quarter of
/// them, and a thread's are allotted in eights.
constexpr int warps_that_fit(int thread_registers, int all = kRegistersPerMultiprocessor) {
  return all / 4 / (kLanes * ((std::max(thread_registers, 1) + 7) / 8 * 8)) * 4;
}

struct Architecture {
  std::string_view name;
  std::string_view product;  // the GPU whose number of multiprocessors it has
  int capability;            // 80 for sm_80
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  std::size_t shared_kib_per_multiprocessor;
  int l2_mib;
  std::string_view tensor_core_name;
  TensorCore tensor_core;

  [[nodiscard]] constexpr bool is_hopper() const { return capability / 10 == 9; }

  /// The shared memory that a block may have, if its kernel opts in.
  [[nodiscard]] constexpr std::size_t most_shared_bytes() const {
    return (shared_kib_per_multiprocessor << 10) - kReservedSharedBytes;
  }

  /// How many blocks a multiprocessor can hold at once.
  [[nodiscard]] constexpr int resident_blocks(int threads, std::size_t shared_bytes,
                                              int thread_registers) const {
    const int warps = (threads + kLanes - 1) / kLanes;
    const std::size_t units = (shared_bytes + kReservedSharedBytes + kSharedUnit - 1) / kSharedUnit;
    return std::min({blocks_per_multiprocessor, threads_per_multiprocessor / kLanes / warps,
                     int((shared_kib_per_multiprocessor << 10) / kSharedUnit / units),
                     warps_that_fit(thread_registers) / warps});
  }

  /// The name by which reports know the emulated device.
  [[nodiscard]] std::string description() const {
    return "PTX emulator (" + std::string(name) + ", " + std::string(tensor_core_name) +
           " tensor cores)";
  }
};

/// The first is the default.
inline constexpr std::array<Architecture, 5> kArchitectures{{
    {"sm_80", "A100", 80, 108, 2048, 32, 164, 40, "A100", kA100},
    {"sm_86", "A40", 86, 84, 1536, 16, 100, 6, "A100", kA100},
    {"sm_89", "L40S", 89, 142, 1536, 24, 100, 96, "Ada", kA100},  // an A100's, but for FP8
    {"sm_90", "H100", 90, 132, 2048, 32, 228, 50, "H100", kH100},
    {"sm_90a", "H100", 90, 132, 2048, 32, 228, 50, "H100", kH100},  // nvcc then allows wgmma
}};

/// The architecture of a name such as "sm_80", or null if there is none.
constexpr const Architecture* architecture_named(std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return &architecture;
  }
  return nullptr;
}

}  // namespace ptxemu
