// The runtime calls that allocate, copy and fill memory.

#include <cstdlib>
#include <cstring>

#include "gpu/emulator/runtime/runtime.hpp"

using ptxemu::GlobalMemory;
using ptxemu::Runtime;
using ptxemu::u64;

namespace {

u64 address_of(const void* pointer) {
  return reinterpret_cast<u64>(pointer);
}

/// The host bytes behind a pointer of either kind. Null if it claims device memory that is not
/// there.
void* bytes_behind(const Runtime& runtime, const void* pointer, size_t bytes, bool must_be_device) {
  if (must_be_device || GlobalMemory::owns(address_of(pointer))) {
    return runtime.device.memory.find(address_of(pointer), bytes);
  }
  return const_cast<void*>(pointer);
}

/// Marks copied bytes as written, but only where their source was: a copy of garbage is garbage.
void mark_copied(GlobalMemory& memory, u64 to, u64 from, u64 bytes) {
  if (!GlobalMemory::owns(to)) return;
  if (!GlobalMemory::owns(from) || memory.is_written(from, bytes)) {
    memory.mark_written(to, bytes);
    return;
  }
  for (u64 n = 0; n < bytes; ++n) {
    if (memory.is_written(from + n, 1)) memory.mark_written(to + n, 1);
  }
}

cudaError_t find_symbol(void** pointer, const void* symbol, size_t offset) {
  return Runtime::enter([&](Runtime& runtime) {
    const auto found = runtime.variables.find(symbol);
    if (found == runtime.variables.end()) return cudaErrorInvalidSymbol;
    const u64 address = runtime.module_of(found->second).address_of(found->second.name);
    *pointer = std::bit_cast<void*>(address + offset);
    return cudaSuccess;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return Runtime::enter([&](Runtime& runtime) {
    *pointer = std::bit_cast<void*>(bytes == 0 ? 0 : runtime.device.memory.allocate(bytes));
    return *pointer != nullptr || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
  });
}

cudaError_t cudaFree(void* pointer) {
  return Runtime::enter([&](Runtime& runtime) {
    const bool freed = pointer == nullptr || runtime.device.memory.release(address_of(pointer));
    return freed ? runtime.fault : cudaErrorInvalidValue;
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  *pointer = std::malloc(bytes);  // NOLINT(cppcoreguidelines-no-malloc): the caller frees it
  return *pointer != nullptr || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}
cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes, 0);
}
cudaError_t cudaFreeHost(void* pointer) {
  std::free(pointer);  // NOLINT(cppcoreguidelines-no-malloc)
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = ptxemu::kGlobalBytes;
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return Runtime::enter([&](Runtime& runtime) {
    if (bytes == 0) return runtime.fault;
    const bool both = kind == cudaMemcpyDeviceToDevice;
    void* target = bytes_behind(runtime, to, bytes, both || kind == cudaMemcpyHostToDevice);
    const void* source = bytes_behind(runtime, from, bytes, both || kind == cudaMemcpyDeviceToHost);
    if (target == nullptr || source == nullptr) return cudaErrorInvalidValue;
    std::memmove(target, source, bytes);
    mark_copied(runtime.device.memory, address_of(to), address_of(from), bytes);
    return runtime.fault;
  });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t rows, cudaMemcpyKind kind) {
  if (width > to_pitch || width > from_pitch) {
    return Runtime::enter([](Runtime&) { return cudaErrorInvalidPitchValue; });
  }
  cudaError_t error = cudaSuccess;
  for (size_t row = 0; row < rows && error == cudaSuccess; ++row) {
    error = cudaMemcpy(static_cast<char*>(to) + row * to_pitch,
                       static_cast<const char*>(from) + row * from_pitch, width, kind);
  }
  return error;
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return Runtime::enter([&](Runtime& runtime) {
    if (bytes == 0) return cudaSuccess;
    void* target = bytes_behind(runtime, to, bytes, true);
    if (target == nullptr) return cudaErrorInvalidValue;
    std::memset(target, value, bytes);
    runtime.device.memory.mark_written(address_of(to), bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return find_symbol(pointer, symbol, 0);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  void* to = nullptr;
  const cudaError_t error = find_symbol(&to, symbol, offset);
  return error != cudaSuccess ? error : cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  void* from = nullptr;
  const cudaError_t error = find_symbol(&from, symbol, offset);
  return error != cudaSuccess ? error : cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t /*stream*/) {
  return cudaFree(pointer);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  return cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t rows, cudaMemcpyKind kind,
                              cudaStream_t /*stream*/) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, rows, kind);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMemset(to, value, bytes);
}

}  // extern "C"
