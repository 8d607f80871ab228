// A stand-in for PyTorch's C++ headers: enough of them for a kernel's launcher to compile and run
// unchanged, without PyTorch. docs/your-kernel.md says what it has.
#pragma once

// Launchers get these from PyTorch without asking.
#include <cassert>
#include <cfloat>
#include <cmath>
#include <iostream>
#include <string>
#include <tuple>

#include "../attncheck_torch/tensor.h"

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

/// There is one device.
struct CUDAGuard {
  template <class Device>
  CUDAGuard(const Device& /*device*/) {}
};
using OptionalCUDAGuard = CUDAGuard;

inline cudaDeviceProp* getCurrentDeviceProperties() {
  static cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, 0));
  return &properties;
}

}  // namespace c10::cuda

namespace at {

inline Device device_of(const Tensor& tensor) {
  return tensor.device();
}

}  // namespace at

namespace torch {

using namespace at;
using Dtype = ScalarType;

template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}

}  // namespace torch

// A module's definition is compiled, and never run.
namespace pybind11 {

struct arg {
  explicit arg(const char* /*name*/) {}
  template <class T>
  arg& operator=(const T& /*value*/) {
    return *this;
  }
};

struct module_ {
  template <class... Arguments>
  module_& def(const Arguments&... /*arguments*/) {
    return *this;
  }
  static arg doc() { return arg(""); }
};
using module = module_;

}  // namespace pybind11

namespace py = pybind11;
// NOLINTEND(readability-identifier-naming)

#define PYBIND11_MODULE(name, m) [[maybe_unused]] static void define_module(::pybind11::module_&(m))

#define ATTNCHECK_DISPATCH_CASE(value, type, ...) \
  if (dispatched == ::c10::value) {               \
    using scalar_t = type;                        \
    return __VA_ARGS__();                         \
  }
#define ATTNCHECK_DISPATCH_Half(...) ATTNCHECK_DISPATCH_CASE(kHalf, ::c10::Half, __VA_ARGS__)
#define ATTNCHECK_DISPATCH_BFloat16(...) \
  ATTNCHECK_DISPATCH_CASE(kBFloat16, ::c10::BFloat16, __VA_ARGS__)
#define ATTNCHECK_DISPATCH_None(...)
#define ATTNCHECK_DISPATCH(first, second, type, name, ...)                                       \
  [&] {                                                                                          \
    const ::c10::ScalarType dispatched = type;                                                   \
    ATTNCHECK_DISPATCH_CASE(kFloat, float, __VA_ARGS__)                                          \
    ATTNCHECK_DISPATCH_CASE(kDouble, double, __VA_ARGS__)                                        \
    ATTNCHECK_DISPATCH_##first(__VA_ARGS__) ATTNCHECK_DISPATCH_##second(__VA_ARGS__)::c10::fail( \
        "", name, " is not implemented for ", dispatched);                                       \
  }()
#define AT_DISPATCH_FLOATING_TYPES(...) ATTNCHECK_DISPATCH(None, None, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) ATTNCHECK_DISPATCH(Half, None, __VA_ARGS__)
// Its two further types are Half and BFloat16 in any attention kernel.
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, ...) \
  ATTNCHECK_DISPATCH(Half, BFloat16, __VA_ARGS__)
