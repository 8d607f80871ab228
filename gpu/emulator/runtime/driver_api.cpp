// The few calls of the driver that launchers make beside the runtime's. They number their errors
// and attributes alike. The types are plain here, since cuda.h renames some of the calls.

#include "gpu/emulator/runtime/runtime.hpp"

using ptxemu::answer;
using ptxemu::Runtime;

namespace {

const char* name_of(int error) {
  switch (error) {
    case cudaSuccess: return "CUDA_SUCCESS";
    case cudaErrorInvalidValue: return "CUDA_ERROR_INVALID_VALUE";
    case cudaErrorInvalidDevice: return "CUDA_ERROR_INVALID_DEVICE";
    case cudaErrorLaunchFailure: return "CUDA_ERROR_LAUNCH_FAILED";
    case cudaErrorNotSupported: return "CUDA_ERROR_NOT_SUPPORTED";
    default: return "CUDA_ERROR_UNKNOWN";
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

int cuInit(unsigned /*flags*/) {
  return cudaSuccess;
}
int cuDriverGetVersion(int* version) {
  return answer(version, CUDART_VERSION);
}
int cuGetErrorName(int error, const char** name) {
  return answer(name, name_of(error));
}
int cuGetErrorString(int error, const char** text) {
  return answer(text, cudaGetErrorString(cudaError_t(error)));
}

int cuDeviceGetCount(int* count) {
  return cudaGetDeviceCount(count);
}
int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return cudaSetDevice(ordinal);
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return cudaDeviceGetAttribute(value, cudaDeviceAttr(attribute), device);
}

/// There is one context, which holds no state of its own.
int cuCtxGetCurrent(void** context) {
  return answer<void*>(context, &Runtime::instance());
}
int cuCtxSetCurrent(void* /*context*/) {
  return cudaSuccess;
}
int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  return cuCtxGetCurrent(context);
}
int cuCtxGetDevice(int* device) {
  return cudaGetDevice(device);
}
int cuCtxSynchronize() {
  return cudaDeviceSynchronize();
}
int cuStreamSynchronize(cudaStream_t stream) {
  return cudaStreamSynchronize(stream);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
