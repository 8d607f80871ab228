#include <cstring>

#include "cases/files/names.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr auto kCodes = std::to_array<std::pair<DType, Code>>({
    {DType::fp16, Code::Float},
    {DType::bf16, Code::Bfloat},
    {DType::fp32, Code::Float},
    {DType::fp64, Code::Float},
    {DType::boolean, Code::Bool},
    {DType::uint8, Code::UInt},
    {DType::int16, Code::Int},
    {DType::uint16, Code::UInt},
    {DType::int32, Code::Int},
    {DType::int64, Code::Int},
});

DType dtype_for(const std::string& name, nb::dlpack::dtype type) {
  for (const auto& [dtype, code] : kCodes) {
    if (Code(type.code) == code && type.bits == 8 * bytes_of(dtype) && type.lanes == 1) {
      return dtype;
    }
  }
  throw InputError("tensor '{}' has an unsupported type, of {} bits", name, type.bits);
}

bool is_contiguous(const Array& array, const AnyArray& from) {
  Index stride = 1;
  for (std::size_t axis = from.ndim(); axis-- > 0; stride *= array.shape[axis]) {
    if (array.shape[axis] > 1 && from.stride(axis) != stride) return false;
  }
  return true;
}

std::string copy_of(const Array& array, const AnyArray& from, Index bytes) {
  const Index width = bytes_of(array.dtype);
  const Index run = from.stride(from.ndim() - 1) == 1 ? array.shape.back() : 1;
  std::string copy(bytes, '\0');
  for (Index i = 0; i < bytes / width; i += run) {
    Index offset = 0;
    Index rest = i;
    for (std::size_t axis = from.ndim(); axis-- > 0; rest /= array.shape[axis]) {
      offset += rest % array.shape[axis] * from.stride(axis);
    }
    std::memcpy(&copy[i * width], static_cast<const char*>(from.data()) + offset * width,
                run * width);
  }
  return copy;
}

}  // namespace

Array to_array(const std::string& name, const AnyArray& from) {
  Array array{dtype_for(name, from.dtype()), {from.shape_ptr(), from.shape_ptr() + from.ndim()}};
  // expand() repeats an axis with a stride of 0, and the reader repeats one of length 1.
  const std::optional<Operand> operand = operand_called(name);
  const bool broadcasts =
      operand && info_of(*operand).axes == Axes::per_score && !is_output(*operand);
  for (std::size_t axis = 0; broadcasts && axis < from.ndim(); ++axis) {
    if (from.stride(axis) == 0) array.shape[axis] = std::min<Index>(array.shape[axis], 1);
  }
  const Index bytes = checked_bytes(name, array);
  if (bytes == 0) return array;
  const auto* data = static_cast<const char*>(from.data());
  if (data == nullptr) throw InputError("tensor '{}' has no memory", name);
  array.bytes = is_contiguous(array, from) ? Bytes(std::string_view(data, bytes))
                                           : Bytes(copy_of(array, from, bytes));
  return array;
}

nb::object to_numpy(Array array) {
  const std::vector<std::size_t> axes(array.shape.begin(), array.shape.end());
  auto* bytes = new Bytes(std::move(array.bytes));
  const nb::capsule owner(bytes, [](void* own) noexcept { delete static_cast<Bytes*>(own); });
  return nb::ndarray<nb::numpy, double>(const_cast<char*>(bytes->data()), axes.size(), axes.data(),
                                        owner)
      .cast();
}

}  // namespace attncheck::python
