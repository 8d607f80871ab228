// An emulated GPU: its memory, its modules, its launches and what the sanitizer found in them. The
// runtime's stand-in and the Python package both run kernels through this class.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/module.hpp"

namespace ptxemu {

/// A kernel of a loaded module, with what is known of it beyond its PTX.
struct LoadedKernel {
  Module& module;
  std::string_view name;
  int registers = 0;  // that a thread of its machine code has; 0 if that is not known
  /// How much dynamic shared memory it has opted into, if it has.
  std::optional<std::size_t> dynamic_shared_limit;
  bool has_large_clusters = false;  // whether it has opted into more than the portable size
};

/// Runs each launch to its end at once. Used by one thread at a time.
class Device {
 public:
  Device() = default;
  // Its modules refer to its memory.
  Device(const Device&) = delete;
  Device(Device&&) = delete;
  Device& operator=(const Device&) = delete;
  Device& operator=(Device&&) = delete;
  ~Device() = default;

  /// Applies the settings to later launches, starts their time limit, and forgets the observations.
  void begin(const Settings& settings);

  /// The module lives as long as the device. Throws Unmodelled if the PTX cannot be read.
  Module& load(std::string ptx);

  /// The kernel as it is decoded under the present settings.
  [[nodiscard]] const Program& program_of(const LoadedKernel& kernel) const;

  /// How many such blocks a multiprocessor holds at once; 0 if they are too large to launch.
  [[nodiscard]] int resident_blocks(const LoadedKernel& kernel, int threads,
                                    std::size_t dynamic_shared_bytes) const;

  /// `arguments` has a pointer to each parameter. Throws Refused if a GPU would not start the
  /// launch, and otherwise Fault, Timeout or Unmodelled, saying where the kernel was.
  void launch(const LoadedKernel& kernel, const LaunchShape& shape,
              std::span<const void* const> arguments);

  const Architecture* architecture = kArchitectures.data();
  GlobalMemory memory;
  Observations observations;  // since begin()

 private:
  std::list<Module> modules_;
  Settings settings_{.sanitize = false};  // until begin(), nobody would read its findings
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace ptxemu
