// The runtime calls about the device, errors, streams and events.

#include <utility>

#include "gpu/emulator/runtime/properties.hpp"
#include "gpu/emulator/runtime/runtime.hpp"

// The headers of CUDA 12 rename it.
#undef cudaGetDeviceProperties

using ptxemu::answer;
using ptxemu::Runtime;

namespace {

cudaError_t pending_fault() {
  return Runtime::enter([](const Runtime& runtime) { return runtime.fault; });
}

cudaError_t check_device(int device) {
  return Runtime::enter(
      [&](Runtime&) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; });
}

/// Streams and events hold no state, so any handle that is not null will do.
template <class Handle>
cudaError_t new_handle(Handle* to) {
  return answer(to, reinterpret_cast<Handle>(&Runtime::instance()));
}

cudaError_t get_properties(int cuda, cudaDeviceProp* properties, int device) {
  write_properties(*Runtime::instance().device.architecture, cuda,
                   reinterpret_cast<std::byte*>(properties));
  return check_device(device);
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
    case cudaErrorInvalidClusterSize:
      return {"cudaErrorInvalidClusterSize", "the cluster's size is not valid"};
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
cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) {
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return get_properties(13, properties, device);
}
// NOLINTNEXTLINE(readability-identifier-naming): what CUDA 12 calls it
cudaError_t cudaGetDeviceProperties_v2(cudaDeviceProp* properties, int device) {
  return get_properties(12, properties, device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (device != 0) return check_device(device);
  return Runtime::enter([&](const Runtime& runtime) {
    return answer(value, attribute_of(*runtime.device.architecture, attribute));
  });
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

// NOLINTNEXTLINE(readability-identifier-naming): only CUDA 12 declares it
cudaError_t cudaThreadSynchronize() {
  return pending_fault();
}

cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  return answer(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  return new_handle(stream);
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
