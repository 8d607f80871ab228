#pragma once

#include <filesystem>
#include <memory>

#include "gate/subjects/subject.hpp"
#include "gpu/emulator/architecture.hpp"

namespace attncheck {

enum class DeviceChoice : std::uint8_t { automatic, cuda, emulator };

/// Loads a shared library that implements include/attncheck.h, in a worker process. A worker that
/// dies is replaced for the next case. The architecture is the emulator's, and `timeout` is the
/// user's time limit, if there is one.
/// Throws Unavailable if there is no such device, and InputError if the library is not a subject.
std::unique_ptr<Subject> open_cuda_subject(
    const std::filesystem::path& library, DeviceChoice device,
    std::string_view architecture = ptxemu::kArchitectures[0].name, double timeout = 0);

/// That of this machine's GPU, such as "sm_90a", if it has one.
std::optional<std::string> gpu_architecture();

struct DryRun {
  SubjectInfo info;
  KernelResult returned;
};

/// What both passes would launch. The library is given null pointers, so it must only pass them on.
DryRun dry_run(const std::filesystem::path& library, DeviceChoice device,
               std::string_view architecture, const Setup& setup);

/// "fa2" or "fa3". Throws Unavailable if this build has none.
std::filesystem::path bundled_kernel(std::string_view name);

}  // namespace attncheck
