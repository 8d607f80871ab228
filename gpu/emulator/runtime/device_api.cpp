// The runtime calls about the device, errors, streams and events.

#include <utility>

#include "gpu/emulator/runtime/runtime.hpp"

using ptxemu::device_properties;
using ptxemu::Runtime;

namespace {

cudaError_t pending_fault() {
  return Runtime::enter([](const Runtime& runtime) { return runtime.fault; });
}

cudaError_t check_device(int device) {
  return Runtime::enter(
      [&](Runtime&) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; });
}

template <class T>
cudaError_t answer(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

/// Streams and events hold no state, so any handle that is not null will do.
template <class Handle>
cudaError_t new_handle(Handle* to) {
  return answer(to, reinterpret_cast<Handle>(&Runtime::instance()));
}

int attribute_value(cudaDeviceAttr attribute) {
  const cudaDeviceProp p = device_properties();
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return p.major;
    case cudaDevAttrComputeCapabilityMinor: return p.minor;
    case cudaDevAttrMultiProcessorCount: return p.multiProcessorCount;
    case cudaDevAttrWarpSize: return p.warpSize;
    case cudaDevAttrMaxThreadsPerBlock: return p.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return p.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxGridDimX: return p.maxGridSize[0];
    case cudaDevAttrMaxGridDimY: return p.maxGridSize[1];
    case cudaDevAttrMaxGridDimZ: return p.maxGridSize[2];
    case cudaDevAttrMaxRegistersPerBlock: return p.regsPerBlock;
    case cudaDevAttrL2CacheSize: return p.l2CacheSize;
    case cudaDevAttrMaxSharedMemoryPerBlock: return int(p.sharedMemPerBlock);
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return int(p.sharedMemPerBlockOptin);
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return int(p.sharedMemPerMultiprocessor);
    default: throw ptxemu::Unmodelled("cudaDeviceGetAttribute with attribute {}", int(attribute));
  }
}

struct ErrorText {
  const char* name;
  const char* text;
};

ErrorText describe(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return {"cudaSuccess", "no error"};
    case cudaErrorInvalidValue: return {"cudaErrorInvalidValue", "invalid argument"};
    case cudaErrorMemoryAllocation: return {"cudaErrorMemoryAllocation", "out of memory"};
    case cudaErrorInvalidConfiguration:
      return {"cudaErrorInvalidConfiguration", "invalid configuration argument"};
    case cudaErrorInvalidSymbol: return {"cudaErrorInvalidSymbol", "invalid device symbol"};
    case cudaErrorInvalidDevice: return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    case cudaErrorInvalidDeviceFunction:
      return {"cudaErrorInvalidDeviceFunction", "invalid device function"};
    case cudaErrorFileNotFound: return {"cudaErrorFileNotFound", "file not found"};
    case cudaErrorSymbolNotFound: return {"cudaErrorSymbolNotFound", "named symbol not found"};
    case cudaErrorLaunchFailure: return {"cudaErrorLaunchFailure", "the kernel faulted"};
    case cudaErrorLaunchOutOfResources:
      return {"cudaErrorLaunchOutOfResources", "too many resources requested for launch"};
    case cudaErrorLaunchTimeout: return {"cudaErrorLaunchTimeout", "the kernel timed out"};
    case cudaErrorNotSupported: return {"cudaErrorNotSupported", "not modelled by the emulator"};
    default: return {"cudaErrorUnknown", "unknown error"};
  }
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return answer(count, 1);
}
cudaError_t cudaGetDevice(int* device) {
  return answer(device, 0);
}
cudaError_t cudaSetDevice(int device) {
  return check_device(device);
}
cudaError_t cudaRuntimeGetVersion(int* version) {
  return answer(version, CUDART_VERSION);
}
cudaError_t cudaDriverGetVersion(int* version) {
  return answer(version, CUDART_VERSION);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = device_properties();
  return check_device(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (device != 0) return check_device(device);
  return Runtime::enter([&](Runtime&) { return answer(value, attribute_value(attribute)); });
}

cudaError_t cudaGetLastError() {
  return std::exchange(Runtime::instance().last_error, cudaSuccess);
}
cudaError_t cudaPeekAtLastError() {
  return Runtime::instance().last_error;
}
const char* cudaGetErrorName(cudaError_t error) {
  return describe(error).name;
}
const char* cudaGetErrorString(cudaError_t error) {
  return describe(error).text;
}

cudaError_t cudaDeviceSynchronize() {
  return pending_fault();
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return new_handle(stream);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return new_handle(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) {
  return cudaSuccess;
}
cudaError_t cudaStreamQuery(cudaStream_t /*stream*/) {
  return pending_fault();
}
cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  return pending_fault();
}
cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t /*event*/,
                                unsigned /*flags*/) {
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t /*stream*/, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return new_handle(event);
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return new_handle(event);
}
cudaError_t cudaEventDestroy(cudaEvent_t /*event*/) {
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t /*event*/, cudaStream_t /*stream*/) {
  return cudaSuccess;
}
cudaError_t cudaEventQuery(cudaEvent_t /*event*/) {
  return pending_fault();
}
cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) {
  return pending_fault();
}

/// The emulator's time is not a kernel's time, so none is given.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  return answer(milliseconds, 0.0F);
}

}  // extern "C"
