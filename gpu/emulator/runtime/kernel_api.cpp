// The runtime calls that register and launch kernels. nvcc generates the calls to those whose names
// start with __cuda; their signatures are in the toolkit's crt/host_runtime.h.

#include <vector>

#include "gpu/emulator/runtime/runtime.hpp"

using ptxemu::Runtime;

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

/// A stack, since the arguments of one <<<>>> may launch another.
std::vector<Configuration>& configurations() {
  thread_local std::vector<Configuration> stack;
  return stack;
}

Runtime::Image* image_of(void** handle) {
  return reinterpret_cast<Runtime::Image*>(handle);
}

/// Runs call(runtime, symbol) as Runtime::enter() would, if there is such a kernel.
template <class Call>
cudaError_t with_kernel(const void* kernel, const Call& call) {
  return Runtime::enter([&](Runtime& runtime) {
    const auto found = runtime.kernels.find(kernel);
    return found == runtime.kernels.end() ? cudaErrorInvalidDeviceFunction
                                          : call(runtime, found->second);
  });
}

bool is_only_a_hint(const cudaLaunchAttribute& attribute) {
  switch (attribute.id) {
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributePriority:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributeProgrammaticStreamSerialization: return true;
    case cudaLaunchAttributeCooperative: return attribute.val.cooperative == 0;
    default: return false;
  }
}

/// Throws Unmodelled for an attribute that is neither a cluster's size nor a hint.
std::optional<ptxemu::Dim3> cluster_in(const cudaLaunchConfig_t& config) {
  std::optional<ptxemu::Dim3> cluster;
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == cudaLaunchAttributeClusterDimension) {
      const auto& size = attribute.val.clusterDim;
      cluster = {size.x, size.y, size.z};
    } else if (!is_only_a_hint(attribute)) {
      throw ptxemu::Unmodelled("cudaLaunchKernelEx with attribute {}", int(attribute.id));
    }
  }
  return cluster;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): NVIDIA's names
extern "C" {

void** __cudaRegisterFatBinary(void* fatbin) {
  Runtime::Image& image = Runtime::instance().images.emplace_back();
  image.fatbin = fatbin;
  return reinterpret_cast<void**>(&image);
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}
char __cudaInitModule(void** /*handle*/) {
  return 1;
}

void __cudaRegisterFunction(void** handle, const char* stub, char* /*device_function*/,
                            const char* name, int /*thread_limit*/, uint3* /*tid*/, uint3* /*bid*/,
                            dim3* /*block*/, dim3* /*grid*/, int* /*warp_size*/) {
  Runtime::instance().kernels[stub] = {image_of(handle), name};
}

void __cudaRegisterVar(void** handle, char* shadow, char* /*device_address*/, const char* name,
                       int /*external*/, size_t /*bytes*/, int /*constant*/, int /*global*/) {
  Runtime::instance().variables[shadow] = {image_of(handle), name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations().push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  if (configurations().empty()) return cudaErrorMissingConfiguration;
  const Configuration top = configurations().back();
  configurations().pop_back();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return cudaSuccess;
}

/// A kernel's handle is the address of its stub.
cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t /*stream*/) {
  return Runtime::enter([&](Runtime& runtime) {
    return runtime.launch(kernel, grid, block, arguments, shared_bytes);
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return __cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

/// Launches run one after another, which is always allowed, so hints about their overlap or about
/// caches change nothing.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return Runtime::enter([&](Runtime& runtime) {
    return runtime.launch(kernel, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, cluster_in(*config));
  });
}

/// A GPU may hold fewer, since a cluster must lie within one group of its multiprocessors.
cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel,
                                           const cudaLaunchConfig_t* config) {
  return with_kernel(kernel, [&](Runtime& runtime, Runtime::Symbol& symbol) {
    const ptxemu::LoadedKernel loaded = runtime.kernel_of(symbol);
    const auto size =
        cluster_in(*config) ? cluster_in(*config) : runtime.device.program_of(loaded).cluster;
    const auto threads = int(config->blockDim.x * config->blockDim.y * config->blockDim.z);
    if (!size || size->count() == 0 || threads <= 0) return cudaErrorInvalidValue;
    const int each = runtime.device.resident_blocks(loaded, threads, config->dynamicSmemBytes);
    return ptxemu::answer(clusters,
                          each * runtime.device.architecture->multiprocessors / int(size->count()));
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel,
                                                 const cudaLaunchConfig_t* /*config*/) {
  return with_kernel(kernel, [&](Runtime& /*runtime*/, Runtime::Symbol& symbol) {
    return ptxemu::answer(size, int(symbol.has_large_clusters ? ptxemu::kLargestCluster
                                                              : ptxemu::kLargestPortableCluster));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared_bytes) {
  return with_kernel(kernel, [&](Runtime& runtime, Runtime::Symbol& symbol) {
    if (threads <= 0) return cudaErrorInvalidValue;
    *blocks = runtime.device.resident_blocks(runtime.kernel_of(symbol), threads, shared_bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* kernel, int blocks,
                                                      int threads) {
  return with_kernel(kernel, [&](Runtime& runtime, Runtime::Symbol& symbol) {
    if (threads <= 0 || blocks <= 0) return cudaErrorInvalidValue;
    const ptxemu::LoadedKernel loaded = runtime.kernel_of(symbol);
    *bytes = runtime.device.architecture->most_shared_bytes();
    while (*bytes > 0 && runtime.device.resident_blocks(loaded, threads, *bytes) < blocks) --*bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return with_kernel(kernel, [&](Runtime& runtime, Runtime::Symbol& symbol) {
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout ||
        attribute == cudaFuncAttributeClusterSchedulingPolicyPreference) {
      return cudaSuccess;
    }
    if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      return ptxemu::answer(&symbol.has_large_clusters, value != 0);
    }
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
      throw ptxemu::Unmodelled("cudaFuncSetAttribute with attribute {}", int(attribute));
    }
    const ptxemu::Program& program = runtime.device.program_of(runtime.kernel_of(symbol));
    const std::size_t total = program.static_shared_bytes + value;
    if (const std::size_t most = runtime.device.architecture->most_shared_bytes();
        value < 0 || total > most) {
      if (runtime.refusal.empty()) {
        runtime.refusal = fmt::format("a kernel asked for {} bytes of shared memory, and {} has {}",
                                      total, runtime.device.architecture->name, most);
      }
      return cudaErrorInvalidValue;
    }
    symbol.shared_limit = value;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return with_kernel(kernel, [&](Runtime& runtime, Runtime::Symbol& symbol) {
    const ptxemu::LoadedKernel loaded = runtime.kernel_of(symbol);
    const ptxemu::Program& program = runtime.device.program_of(loaded);
    const int registers = loaded.registers;
    const ptxemu::u32 most = program.max_threads == 0 ? ptxemu::kMostThreads : program.max_threads;
    *attributes = {};
    attributes->sharedSizeBytes = program.static_shared_bytes;
    attributes->numRegs = registers;
    attributes->maxThreadsPerBlock =
        std::min<int>(most, ptxemu::warps_that_fit(registers) * ptxemu::kLanes);
    attributes->maxDynamicSharedSizeBytes = int(
        symbol.shared_limit.value_or(ptxemu::kDefaultSharedBytes - program.static_shared_bytes));
    attributes->ptxVersion = attributes->binaryVersion = runtime.device.architecture->capability;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* /*kernel*/, cudaFuncCache /*preference*/) {
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
