#include "gate/subjects/cuda/worker/cuda_runtime.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "support/process.hpp"

namespace attncheck::worker {
namespace {

namespace fs = std::filesystem;

constexpr int kFlags = RTLD_NOW | RTLD_GLOBAL;
constexpr const char* kNoDriver = "no GPU: no NVIDIA driver is installed";

void*& handle() {
  static void* loaded = nullptr;
  return loaded;
}

/// Where the loader looks, where the subject does, and then where pip and the toolkit put it.
void* open_real(const std::string& name, const Imports& subject) {
  std::vector<fs::path> folders{""};
  folders.insert(folders.end(), subject.folders.begin(), subject.folders.end());
  folders.insert(folders.end(), {beside_program("../../nvidia/cu13/lib"),
                                 beside_program("../../nvidia/cuda_runtime/lib"),
                                 ATTNCHECK_CUDA_LIBRARIES, "/usr/local/cuda/lib64"});
  for (const fs::path& folder : folders) {
    if (void* runtime = dlopen((folder / name).c_str(), kFlags)) return runtime;
  }
  return nullptr;
}

/// The driver is loaded too, so that a subject may call it without being linked to it.
void open(const std::optional<StandIn>& stand_in, const Imports& subject) {
  std::vector<std::string> names{"libcudart.so.13", "libcudart.so.12"};
  const auto needed = std::ranges::find_first_of(names, subject.libraries);
  if (needed != names.end()) names = {std::string(*needed)};
  for (const std::string& name : names) {
    handle() =
        stand_in ? dlopen((stand_in->folder / name).c_str(), kFlags) : open_real(name, subject);
    if (handle() != nullptr) break;
  }
  if (stand_in && handle() == nullptr) {
    throw NoDevice(fmt::format("cannot load the emulator: {}", dlerror()));
  }
  const fs::path driver = stand_in ? stand_in->folder / "libcuda.so.1" : "libcuda.so.1";
  const bool has_driver = dlopen(driver.c_str(), kFlags) != nullptr;
  if (handle() == nullptr) {
    throw NoDevice(has_driver ? fmt::format("no GPU can be used, since {} is not installed; `pip "
                                            "install 'attncheck[cuda]'` brings that of CUDA 13",
                                            names.front())
                              : kNoDriver);
  }
  // The emulator must never be reported as hardware, whatever LD_LIBRARY_PATH says.
  if (is_emulated() != stand_in.has_value()) {
    throw NoDevice("no GPU: the CUDA runtime that was found is not the one that was asked for");
  }
  if (stand_in && !RUNTIME(ptxemu_select)(stand_in->architecture.c_str())) {
    throw NoDevice(fmt::format("the emulator has no {}", stand_in->architecture));
  }
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  if (const cudaError_t error = RUNTIME(cudaDeviceGetAttribute)(&value, which, 0);
      error != cudaSuccess) {
    throw NoDevice(fmt::format("no GPU: {}", error_text(error)));
  }
  return value;
}

/// The name comes first in cudaDeviceProp, whose other fields move between versions of CUDA.
std::string device_name() {
  alignas(cudaDeviceProp) std::array<char, 4 * sizeof(cudaDeviceProp)> properties{};
  reinterpret_cast<cudaError_t (*)(void*, int)>(runtime_symbol("cudaGetDeviceProperties"))(
      properties.data(), 0);
  return properties.data();
}

}  // namespace

void* runtime_symbol(const char* name) {
  return dlsym(handle(), name);
}

bool is_emulated() {
  return RUNTIME(ptxemu_begin) != nullptr;
}

std::string error_text(cudaError_t error) {
  return fmt::format("{} ({})", RUNTIME(cudaGetErrorString)(error),
                     RUNTIME(cudaGetErrorName)(error));
}

void load_runtime(const std::optional<StandIn>& stand_in, const Imports& subject,
                  protocol::Greeting& greeting) {
  open(stand_in, subject);
  RUNTIME(cudaRuntimeGetVersion)(&greeting.runtime_version);
  RUNTIME(cudaDriverGetVersion)(&greeting.driver_version);
  if (greeting.driver_version == 0) throw NoDevice(kNoDriver);

  greeting.capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                        attribute(cudaDevAttrComputeCapabilityMinor);
  greeting.limits = {attribute(cudaDevAttrMultiProcessorCount),
                     attribute(cudaDevAttrMaxThreadsPerMultiProcessor),
                     attribute(cudaDevAttrMaxBlocksPerMultiprocessor),
                     attribute(cudaDevAttrMaxRegistersPerMultiprocessor),
                     attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
                     attribute(cudaDevAttrReservedSharedMemoryPerBlock)};
  greeting.device = device_name();
  if (!stand_in) greeting.device += fmt::format(" (sm_{})", greeting.capability);
}

}  // namespace attncheck::worker
