// Turns a call's tensors and options into Python objects.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "oracle/options.hpp"

namespace attncheck::python {

namespace nb = nanobind;

/// A NumPy array of float64, which holds a copy of the values.
nb::object to_numpy(std::span<const double> values, const std::vector<Index>& shape);

/// The value of every option, by name.
nb::dict options_of(const Problem& problem);

}  // namespace attncheck::python
