#include "gpu/emulator/runtime/runtime.hpp"

#include <cstring>

#include "gpu/emulator/runtime/fatbin.hpp"

namespace ptxemu {
namespace {

void copy(Dim3 size, int* to) {
  to[0] = int(size.x);
  to[1] = int(size.y);
  to[2] = int(size.z);
}

cudaDeviceProp a100() {
  constexpr std::size_t kKiB = 1024;
  cudaDeviceProp p{};
  std::string_view("PTX emulator (sm_80, A100 tensor cores)").copy(p.name, sizeof p.name - 1);
  p.major = 8;
  p.multiProcessorCount = 108;
  p.warpSize = kLanes;
  p.maxThreadsPerBlock = kMostThreads;
  copy(kLargestBlock, p.maxThreadsDim);
  copy(kLargestGrid, p.maxGridSize);
  p.maxThreadsPerMultiProcessor = 2048;
  p.maxBlocksPerMultiProcessor = 32;
  p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.sharedMemPerBlock = 48 * kKiB;
  p.sharedMemPerBlockOptin = kMostSharedBytes;
  p.sharedMemPerMultiprocessor = 164 * kKiB;
  p.totalConstMem = 64 * kKiB;
  p.l2CacheSize = 40 << 20;
  p.totalGlobalMem = std::size_t{40} << 30;
  p.unifiedAddressing = 1;
  return p;
}

}  // namespace

const cudaDeviceProp& device_properties() {
  static const cudaDeviceProp kProperties = a100();
  return kProperties;
}

Runtime& Runtime::instance() {
  // Never destroyed: libraries unregister their code while the process exits.
  static auto* const kRuntime = new Runtime;
  return *kRuntime;
}

void Runtime::begin(const Settings& settings) {
  settings_ = settings;
  const std::chrono::duration<double> allowed(settings.seconds);
  deadline_ = settings.seconds > 0
                  ? Clock::now() + std::chrono::duration_cast<Clock::duration>(allowed)
                  : Clock::time_point::max();
  launches_ = 0;
  last_error = fault = cudaSuccess;
  outcome_ = Outcome::fine;
  message_.clear();
  unmodelled_.clear();
}

Outcome Runtime::outcome(const char** message) {
  if (outcome_ == Outcome::unmodelled) {
    message_.clear();
    for (const std::string& what : unmodelled_) message_ += (message_.empty() ? "" : "; ") + what;
  }
  *message = message_.c_str();
  return outcome_;
}

// The first trouble decides the outcome, since whatever follows may be its consequence.
cudaError_t Runtime::record_exception() {
  const auto record = [&](Outcome kind, const char* message) {
    if (outcome_ != Outcome::fine) return;
    outcome_ = kind;
    message_ = message;
  };
  try {
    throw;
  } catch (const Fault& error) {
    record(Outcome::fault, error.what());
    fault = cudaErrorLaunchFailure;
  } catch (const Timeout& error) {
    record(Outcome::timeout, error.what());
    fault = cudaErrorLaunchTimeout;
  } catch (const std::exception& error) {  // Unmodelled, or the emulator is out of memory
    record(Outcome::unmodelled, error.what());
    unmodelled_.insert(error.what());
    return cudaErrorNotSupported;
  }
  return cudaSuccess;  // as on a GPU, the launch itself succeeded
}

Module& Runtime::module_of(const Symbol& symbol) {
  Image& image = *symbol.image;
  if (!image.module) {
    const unsigned arch = 10 * device_properties().major + device_properties().minor;
    image.module = std::make_unique<Module>(extract_ptx(image.fatbin, arch), memory);
  }
  return *image.module;
}

const Program& Runtime::program_of(const Symbol& kernel) {
  return module_of(kernel).kernel(kernel.name, settings_.fuse ? Fusion::fused : Fusion::separate);
}

cudaError_t Runtime::launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                            std::size_t shared_bytes) {
  const auto found = kernels.find(kernel);
  if (found == kernels.end()) return cudaErrorInvalidDeviceFunction;
  if (fault != cudaSuccess) return cudaSuccess;
  const Program& program = program_of(found->second);

  const Launch launch{.grid = {grid.x, grid.y, grid.z},
                      .block = {block.x, block.y, block.z},
                      .dynamic_shared_bytes = static_cast<u32>(shared_bytes),
                      .schedule_seed = settings_.schedule_seed + launches_++,
                      .deadline = deadline_};
  if (!has_valid_shape(launch)) return cudaErrorInvalidConfiguration;
  const std::optional<std::size_t>& opted = found->second.shared_limit;
  const std::size_t limit =
      opted ? *opted + program.static_shared_bytes : device_properties().sharedMemPerBlock;
  if (shared_bytes > limit || why_refused(program, launch, limit)) return cudaErrorInvalidValue;

  run_kernel(program, launch, memory, {arguments, program.parameters.size()});
  return cudaSuccess;
}

}  // namespace ptxemu

using ptxemu::Runtime;

void ptxemu_begin(const ptxemu::Settings* settings) {
  Runtime::instance().begin(*settings);
}

ptxemu::Outcome ptxemu_outcome(const char** message) {
  return Runtime::instance().outcome(message);
}

int ptxemu_unmodelled_call(const char* name) {
  return Runtime::enter([name](Runtime&) -> cudaError_t {
    throw ptxemu::Unmodelled("a runtime call that the emulator does not model: {}", name);
  });
}
