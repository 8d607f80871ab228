// What the files of the extension module share. python/attncheck/_core.pyi describes the module.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "cases/conventions.hpp"
#include "cases/files/arrays.hpp"
#include "gate/subjects/python/function_info.hpp"
#include "oracle/options.hpp"
#include "results/report.hpp"
#include "support/names.hpp"

namespace attncheck::python {

namespace nb = nanobind;

/// Anything that speaks DLPack or the buffer protocol, with any strides.
using AnyArray = nb::ndarray<nb::ro, nb::device::cpu>;

/// Borrows the memory of a Python array if that is contiguous, and else copies it. Throws
/// InputError, naming the tensor.
Array to_array(const std::string& name, const AnyArray& from);

/// A NumPy array that takes over the bytes of one of float64, which nothing else may share.
nb::object to_numpy(Array array);

/// An entry of a dictionary of options.
template <class T>
T entry(const nb::dict& options, std::string_view name) {
  const nb::object given = options[nb::str(name.data(), name.size())];
  T value{};
  if (nb::try_cast(given, value)) return value;
  throw InputError("{} cannot be {}", name, nb::repr(given).c_str());
}

/// The options of a tensor file that the dictionary has.
OptionValues file_options_in(const nb::dict& options);

Conventions conventions_in(const nb::dict& options);
Profile profile_in(const nb::dict& options);

/// What verify()'s options say of a function.
FunctionInfo function_in(const nb::dict& options);

/// A finished report, as JSON and as text.
std::pair<std::string, std::string> render(Report report);

void bind_reports(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_saved(nb::module_& module);
void bind_verify(nb::module_& module);
void bind_emulator(nb::module_& module);

}  // namespace attncheck::python
