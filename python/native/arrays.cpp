#include <cstring>

#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Code = nb::dlpack::dtype_code;

// In the order of Element.
constexpr std::array kCodes{Code::Float, Code::Bfloat, Code::Float, Code::Float, Code::Bool,
                            Code::UInt,  Code::Int,    Code::Int,   Code::Int,   Code::UInt};

Element element_for(const std::string& name, nb::dlpack::dtype type) {
  for (std::size_t n = 0; n < kCodes.size(); ++n) {
    if (Code(type.code) == kCodes.at(n) && type.bits == 8 * bytes_of(Element(n)) &&
        type.lanes == 1) {
      return Element(n);
    }
  }
  throw InputError("tensor '{}' has an unsupported type, of {} bits", name, type.bits);
}

}  // namespace

Array to_array(const std::string& name, const AnyArray& from) {
  Array array{element_for(name, from.dtype()), {from.shape_ptr(), from.shape_ptr() + from.ndim()}};
  array.bytes.resize(checked_bytes(name, array));
  if (array.size() == 0) return array;
  const auto* data = static_cast<const char*>(from.data());
  if (data == nullptr) throw InputError("tensor '{}' has no memory", name);
  const Index width = bytes_of(array.element);
  for (Index i = 0; i < array.size(); ++i) {
    Index offset = 0;
    Index rest = i;
    for (std::size_t axis = from.ndim(); axis-- > 0; rest /= array.shape[axis]) {
      offset += rest % array.shape[axis] * from.stride(axis);
    }
    std::memcpy(&array.bytes[i * width], data + offset * width, width);
  }
  return array;
}

nb::object to_numpy(std::span<const double> values, const std::vector<Index>& shape) {
  const std::vector<std::size_t> axes(shape.begin(), shape.end());
  static double none = 0;  // NumPy takes no null pointer
  double* data = values.empty() ? &none : const_cast<double*>(values.data());
  return nb::ndarray<nb::numpy, double>(data, axes.size(), axes.data()).cast(nb::rv_policy::copy);
}

}  // namespace attncheck::python
