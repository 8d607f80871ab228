// A stand-in for PyTorch's C++ headers: enough of them for a kernel's launcher to compile and run
// unchanged, without PyTorch. docs/your-kernel.md says what it has.
#pragma once

// Launchers get these from PyTorch without asking.
#include <cassert>
#include <cfloat>
#include <cmath>
#include <iostream>
#include <limits>
#include <string>
#include <tuple>
#include <unordered_map>

#include "../attncheck_torch/arithmetic.h"
#include "../attncheck_torch/dispatch.h"
#include "../attncheck_torch/pybind.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace c10::cuda {

/// attncheck waits for the whole device, so the default stream will do.
struct CUDAStream {
  cudaStream_t handle = nullptr;

  [[nodiscard]] cudaStream_t stream() const { return handle; }
  operator cudaStream_t() const { return handle; }
};

inline CUDAStream getCurrentCUDAStream(int /*device*/ = 0) {
  return {};
}

inline CUDAStream getDefaultCUDAStream(int /*device*/ = 0) {
  return {};
}

inline int current_device() {
  return 0;
}

inline void device_synchronize() {
  check(cudaDeviceSynchronize());
}
inline void synchronize() {
  device_synchronize();
}

/// There is one device.
struct CUDAGuard {
  template <class Device>
  CUDAGuard(const Device& /*device*/) {}
};
using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;

inline cudaDeviceProp* getCurrentDeviceProperties() {
  static cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, 0));
  return &properties;
}

inline cudaDeviceProp* getDeviceProperties(int /*device*/) {
  return getCurrentDeviceProperties();
}

}  // namespace c10::cuda

namespace at {

namespace cuda {
using namespace c10::cuda;
}  // namespace cuda

using DeviceGuard = c10::cuda::CUDAGuard;
using OptionalDeviceGuard = DeviceGuard;

/// Only so that a launcher can have a parameter of this type.
struct Generator {};

inline Device device_of(const Tensor& tensor) {
  return tensor.device();
}

}  // namespace at

namespace torch {

using namespace at;
using Dtype = ScalarType;
using Library = pybind11::module_;
using NoGradGuard = pybind11::ignoring;

template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}

}  // namespace torch

// NOLINTEND(readability-identifier-naming)
