// What the files of the extension module share. python/attncheck/_core.pyi describes the module.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cases/conventions.hpp"
#include "cases/files/arrays.hpp"
#include "results/report.hpp"

namespace attncheck::python {

namespace nb = nanobind;

/// Anything that speaks DLPack or the buffer protocol, with any strides.
using AnyArray = nb::ndarray<nb::ro, nb::device::cpu>;

/// Throws InputError, naming the tensor.
Array to_array(const std::string& name, const AnyArray& from);

/// A NumPy array of float64.
nb::object to_numpy(std::span<const double> values, const std::vector<Index>& shape);

/// Throws InputError, listing the names.
template <class T, std::size_t N>
T choose(std::string_view what, const std::string& name, const std::array<T, N>& values) {
  std::string names;
  for (const T value : values) {
    if (name_of(value) == name) return value;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(value));
  }
  throw InputError("{} must be one of {}, not '{}'", what, names, name);
}

/// An entry of a dictionary of options.
template <class T>
T option(const nb::dict& options, const char* name) {
  T value{};
  if (nb::try_cast(options[name], value)) return value;
  throw InputError("{} cannot be {}", name, nb::repr(options[name]).c_str());
}

inline constexpr std::array kKernelTypes{DType::fp16, DType::bf16, DType::fp32};
inline constexpr std::array kLayouts{Layout::bshd, Layout::bhsd};

Conventions conventions_in(const nb::dict& options);
Profile profile_in(const nb::dict& options);

/// As JSON, and as text.
std::pair<std::string, std::string> render(Report report);

void bind_saved(nb::module_& module);
void bind_function(nb::module_& module);
void bind_emulator(nb::module_& module);

}  // namespace attncheck::python
