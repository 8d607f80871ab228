#include "gate/subjects/python/to_python.hpp"

namespace attncheck::python {
namespace {

template <class T>
nb::object to_python(T value) {
  return nb::cast(value);
}

nb::object to_python(Causal mask) {
  return nb::cast(name_of(mask));
}

nb::object to_python(Window window) {
  return nb::make_tuple(window.left, window.right);
}

}  // namespace

nb::object to_numpy(std::span<const double> values, const std::vector<Index>& shape) {
  const std::vector<std::size_t> axes(shape.begin(), shape.end());
  static double none = 0;  // NumPy takes no null pointer
  double* data = values.empty() ? &none : const_cast<double*>(values.data());
  return nb::ndarray<nb::numpy, double>(data, axes.size(), axes.data()).cast(nb::rv_policy::copy);
}

nb::dict options_of(const Problem& problem) {
  nb::dict values;
  for (const Option& option : all_options()) {
    values[nb::cast(option.name)] =
        std::visit([](auto value) { return to_python(value); }, option.field.get(problem));
  }
  return values;
}

}  // namespace attncheck::python
