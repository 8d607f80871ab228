// Part of the stand-in for PyTorch's C++ headers: the functions that make tensors.
#pragma once

#include "tensor.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace at {

inline Tensor empty(const IntArrayRef& sizes, const TensorOptions& options = {}) {
  return {sizes, options};
}
inline Tensor full(const IntArrayRef& sizes, double value, const TensorOptions& options = {}) {
  return empty(sizes, options).fill_(value);
}
inline Tensor zeros(const IntArrayRef& sizes, const TensorOptions& options = {}) {
  return full(sizes, 0, options);
}
inline Tensor ones(const IntArrayRef& sizes, const TensorOptions& options = {}) {
  return full(sizes, 1, options);
}

/// As in PyTorch, it keeps the order of the axes in memory.
inline Tensor empty_like(const Tensor& like, const TensorOptions& changes = {}) {
  IntArrayRef order = like.sizes();
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return like.stride(a) != like.stride(b) ? like.stride(a) > like.stride(b) : a < b;
  });
  const bool repeats = std::count(like.strides().begin(), like.strides().end(), 0) > 0;
  if (like.is_contiguous() || repeats) std::iota(order.begin(), order.end(), 0);
  IntArrayRef back = order;
  for (std::size_t n = 0; n < order.size(); ++n) back[order[n]] = static_cast<std::int64_t>(n);
  return empty(like.permute(order).sizes(), like.options().merge_in(changes)).permute(back);
}
inline Tensor full_like(const Tensor& like, double value, const TensorOptions& changes = {}) {
  return empty_like(like, changes).fill_(value);
}
inline Tensor zeros_like(const Tensor& like, const TensorOptions& changes = {}) {
  return full_like(like, 0, changes);
}
inline Tensor ones_like(const Tensor& like, const TensorOptions& changes = {}) {
  return full_like(like, 1, changes);
}

inline Tensor from_blob(void* data, const IntArrayRef& sizes, const IntArrayRef& strides,
                        const TensorOptions& options = {}) {
  return {data, sizes, strides, options};
}
inline Tensor from_blob(void* data, const IntArrayRef& sizes, const TensorOptions& options = {}) {
  return {data, sizes, packed_strides(sizes), options};
}

/// Integers become int64, and other numbers float32, unless the options give a type.
template <class T>
Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  const TensorOptions usual = std::is_integral_v<T> ? kLong : kFloat;
  return empty({values.size()}, usual.merge_in(options)).set_values({values.begin(), values.end()});
}
template <class T>
Tensor tensor(std::initializer_list<T> values, const TensorOptions& options = {}) {
  return tensor(std::vector<T>(values), options);
}

inline Tensor arange(std::int64_t start, std::int64_t end, std::int64_t step,
                     const TensorOptions& options = {}) {
  TORCH_CHECK(step > 0, "attncheck's stand-in has arange() only with a positive step");
  std::vector<std::int64_t> values;
  for (std::int64_t x = start; x < end; x += step) values.push_back(x);
  return tensor(values, options);
}
inline Tensor arange(std::int64_t start, std::int64_t end, const TensorOptions& options = {}) {
  return arange(start, end, 1, options);
}
inline Tensor arange(std::int64_t end, const TensorOptions& options = {}) {
  return arange(0, end, options);
}

}  // namespace at
// NOLINTEND(readability-identifier-naming)
