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

}  // namespace

cudaDeviceProp device_properties() {
  const Architecture& arch = *Runtime::instance().architecture;
  cudaDeviceProp p{};
  arch.description().copy(p.name, sizeof p.name - 1);
  p.major = arch.capability / 10;
  p.minor = arch.capability % 10;
  p.multiProcessorCount = arch.multiprocessors;
  p.warpSize = kLanes;
  p.maxThreadsPerBlock = kMostThreads;
  copy(kLargestBlock, p.maxThreadsDim);
  copy(kLargestGrid, p.maxGridSize);
  p.maxThreadsPerMultiProcessor = arch.threads_per_multiprocessor;
  p.maxBlocksPerMultiProcessor = arch.blocks_per_multiprocessor;
  p.regsPerBlock = p.regsPerMultiprocessor = kRegistersPerMultiprocessor;
  p.sharedMemPerBlock = kDefaultSharedBytes;
  p.sharedMemPerBlockOptin = arch.most_shared_bytes();
  p.sharedMemPerMultiprocessor = arch.shared_kib_per_multiprocessor << 10;
  p.reservedSharedMemPerBlock = kReservedSharedBytes;
  p.totalConstMem = std::size_t{64} << 10;
  p.l2CacheSize = arch.l2_mib << 20;
  p.totalGlobalMem = std::size_t{40} << 30;
  p.unifiedAddressing = 1;
  return p;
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
  memory.poison = settings.poison;
  observations = {};
  refusal.clear();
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
    image.module =
        std::make_unique<Module>(extract_ptx(image.fatbin, architecture->capability), memory);
    image.registers = extract_registers(image.fatbin, architecture->capability);
  }
  return *image.module;
}

const Program& Runtime::program_of(const Symbol& kernel) {
  return module_of(kernel).kernel(kernel.name, settings_.fuse ? Fusion::fused : Fusion::separate);
}

int Runtime::registers_of(const Symbol& kernel) {
  module_of(kernel);
  return kernel.image->registers[kernel.name];
}

cudaError_t Runtime::launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                            std::size_t shared_bytes) {
  const auto found = kernels.find(kernel);
  if (found == kernels.end()) return cudaErrorInvalidDeviceFunction;
  if (fault != cudaSuccess) return cudaSuccess;
  const Program& program = program_of(found->second);

  const Launch launch{
      .grid = {grid.x, grid.y, grid.z},
      .block = {block.x, block.y, block.z},
      .dynamic_shared_bytes = static_cast<u32>(std::min<u64>(shared_bytes, UINT32_MAX)),
      .tensor_core = architecture->tensor_core,
      .schedule_seed = settings_.schedule_seed + launches_++,
      .deadline = deadline_,
      .poison = settings_.poison,
      .observations = settings_.sanitize ? &observations : nullptr};
  const std::optional<std::size_t>& opted = found->second.shared_limit;
  const std::size_t limit = opted ? *opted + program.static_shared_bytes : kDefaultSharedBytes;
  if (std::optional<std::string> why = why_refused(program, launch, limit)) {
    if (program.static_shared_bytes + launch.dynamic_shared_bytes > limit) {
      *why += fmt::format("; on {}, cudaFuncSetAttribute can raise that to {}", architecture->name,
                          architecture->most_shared_bytes());
    }
    if (refusal.empty()) refusal = *why;
    return has_valid_shape(launch) ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
  }
  if (const int registers = registers_of(found->second);
      warps_that_fit(registers) < int(launch.warps())) {
    if (refusal.empty()) {
      refusal =
          fmt::format("with {} registers for each thread, a block can have {} threads, not {}",
                      registers, warps_that_fit(registers) * kLanes, launch.block.count());
    }
    return cudaErrorLaunchOutOfResources;
  }
  run_kernel(program, launch, memory, {arguments, program.parameters.size()});
  return cudaSuccess;
}

}  // namespace ptxemu

using ptxemu::Runtime;

bool ptxemu_select(const char* architecture) {
  const ptxemu::Architecture* found = ptxemu::architecture_named(architecture);
  if (found != nullptr) Runtime::instance().architecture = found;
  return found != nullptr;
}

void ptxemu_limit(const ptxemu::Limits* limits) {
  ptxemu::GlobalMemory& memory = Runtime::instance().memory;
  const auto address = reinterpret_cast<std::uint64_t>(limits->begin);
  if (memory.find(address, limits->bytes) == nullptr) return;
  memory.narrow({limits->name, address, limits->bytes, limits->writable, limits->may_read_around});
  if (limits->uninitialised) memory.forget_writes(address);
}

const char* ptxemu_observations() {
  static std::string text;
  text = to_text(Runtime::instance().observations);
  return text.c_str();
}

const char* ptxemu_refusal() {
  return Runtime::instance().refusal.c_str();
}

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
