#include "gpu/emulator/runtime/runtime.hpp"

#include <cstring>

#include "gpu/emulator/runtime/fatbin.hpp"
#include "gpu/emulator/sanitizer/code_coverage.hpp"

namespace ptxemu {
namespace {

cudaError_t error_for(Refused::Limit limit) {
  if (limit == Refused::Limit::shape) return cudaErrorInvalidConfiguration;
  if (limit == Refused::Limit::cluster) return cudaErrorInvalidClusterSize;
  return limit == Refused::Limit::registers ? cudaErrorLaunchOutOfResources : cudaErrorInvalidValue;
}

std::string advice_on(const Refused& refused, const Architecture& architecture) {
  if (refused.limit != Refused::Limit::shared_memory) return "";
  return fmt::format("; on {}, cudaFuncSetAttribute can raise that to {}", architecture.name,
                     architecture.most_shared_bytes());
}

}  // namespace

Runtime& Runtime::instance() {
  // Never destroyed: libraries unregister their code while the process exits.
  static auto* const kRuntime = new Runtime;
  return *kRuntime;
}

void Runtime::begin(const Settings& settings) {
  device.begin(settings);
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
  if (image.module == nullptr) {
    image.module = &device.load(extract_ptx(image.fatbin, device.architecture->capability));
    image.registers = extract_registers(image.fatbin, device.architecture->capability);
  }
  return *image.module;
}

LoadedKernel Runtime::kernel_of(const Symbol& kernel) {
  return {module_of(kernel), kernel.name, kernel.image->registers[kernel.name], kernel.shared_limit,
          kernel.has_large_clusters};
}

cudaError_t Runtime::launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                            std::size_t shared_bytes, std::optional<Dim3> cluster) {
  const auto found = kernels.find(kernel);
  if (found == kernels.end()) return cudaErrorInvalidDeviceFunction;
  if (fault != cudaSuccess) return cudaSuccess;
  const LoadedKernel loaded = kernel_of(found->second);
  const LaunchShape shape{{grid.x, grid.y, grid.z},
                          {block.x, block.y, block.z},
                          static_cast<u32>(std::min<u64>(shared_bytes, UINT32_MAX)),
                          cluster};
  try {
    device.launch(loaded, shape, {arguments, device.program_of(loaded).parameters.size()});
    return cudaSuccess;
  } catch (const Refused& refused) {
    if (refusal.empty()) refusal = refused.what() + advice_on(refused, *device.architecture);
    return error_for(refused.limit);
  }
}

}  // namespace ptxemu

using ptxemu::Runtime;

bool ptxemu_select(const char* architecture) {
  const ptxemu::Architecture* found = ptxemu::architecture_named(architecture);
  if (found != nullptr) Runtime::instance().device.architecture = found;
  return found != nullptr;
}

void ptxemu_describe(const ptxemu::TensorExtent* extent) {
  ptxemu::GlobalMemory& memory = Runtime::instance().device.memory;
  const auto address = reinterpret_cast<std::uint64_t>(extent->begin);
  if (memory.find(address, extent->bytes) == nullptr) return;
  memory.narrow({std::string(extent->name), address, extent->bytes, extent->writable,
                 extent->may_read_around});
  if (extent->uninitialised) memory.forget_writes(address);
}

const char* ptxemu_observations() {
  static auto* const kText = new std::string;  // never destroyed, since exit handlers ask too
  *kText = to_text(Runtime::instance().device.observations);
  return kText->c_str();
}

void ptxemu_list_kernels() {
  Runtime& runtime = Runtime::instance();
  runtime.device.observations = {};
  std::set<const Runtime::Image*> seen;
  for (const auto& [stub, kernel] : runtime.kernels) {
    if (!seen.insert(kernel.image).second) continue;
    try {
      add_kernels(runtime.module_of(kernel), runtime.device.observations);
    } catch (const ptxemu::Unmodelled&) {  // NOLINT(bugprone-empty-catch)
      // It has no PTX for this GPU, so no case could have launched its kernels.
    }
  }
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
