// Part of the stand-in for PyTorch's C++ headers: a tensor's memory, shape and views. It has no
// arithmetic, and whatever moves elements goes through the host.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>

#include "types.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace at {

using namespace c10;

/// What the older Tensor::type() gives.
struct DeprecatedTypeProperties {
  TensorOptions options;

  [[nodiscard]] bool is_cuda() const { return options.device().is_cuda(); }
  [[nodiscard]] ScalarType scalarType() const { return options.dtype(); }
  operator ScalarType() const { return scalarType(); }
};

class Tensor {
 public:
  Tensor() = default;

  /// Its memory holds NaN.
  Tensor(const IntArrayRef& sizes, const TensorOptions& options)
      : sizes_(sizes),
        strides_(packed_strides(sizes)),
        options_(options.dtype(options.dtype()).device(options.device())) {
    for (const std::int64_t size : sizes) {
      TORCH_CHECK(size >= 0, "a tensor cannot have the size ", sizes);
    }
    const std::size_t bytes = numel() * element_size();
    if (is_cuda()) {
      check(cudaMalloc(&data_, bytes));
      owner_.reset(data_, cudaFree);
      check(cudaMemset(data_, 0xff, bytes));
      check(cudaDeviceSynchronize());
    } else {
      const auto memory = std::make_shared<std::vector<unsigned char>>(bytes, 0xff);
      data_ = memory->data();
      owner_ = memory;
    }
  }

  /// Of memory that it does not own.
  Tensor(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options)
      : data_(data), sizes_(std::move(sizes)), strides_(std::move(strides)), options_(options) {}

  [[nodiscard]] bool defined() const { return data_ != nullptr || !sizes_.empty(); }
  [[nodiscard]] std::int64_t dim() const { return static_cast<std::int64_t>(sizes_.size()); }
  [[nodiscard]] const IntArrayRef& sizes() const { return sizes_; }
  [[nodiscard]] const IntArrayRef& strides() const { return strides_; }
  [[nodiscard]] std::int64_t size(std::int64_t axis) const { return sizes_[wrap(axis)]; }
  [[nodiscard]] std::int64_t stride(std::int64_t axis) const { return strides_[wrap(axis)]; }
  [[nodiscard]] std::int64_t numel() const { return product(sizes_); }
  [[nodiscard]] TensorOptions options() const { return options_; }
  [[nodiscard]] ScalarType scalar_type() const { return options_.dtype(); }
  [[nodiscard]] DeprecatedTypeProperties type() const { return {options_}; }
  [[nodiscard]] ScalarType dtype() const { return scalar_type(); }
  [[nodiscard]] std::int64_t element_size() const { return elementSize(dtype()); }
  [[nodiscard]] Device device() const { return options_.device(); }
  [[nodiscard]] int get_device() const { return device().index(); }
  [[nodiscard]] bool is_cuda() const { return device().is_cuda(); }

  [[nodiscard]] bool is_contiguous() const {
    const IntArrayRef packed = packed_strides(sizes_);
    for (std::size_t n = 0; n < sizes_.size(); ++n) {
      if (sizes_[n] > 1 && strides_[n] != packed[n]) return false;
    }
    return true;
  }

  template <class T = void>
  [[nodiscard]] T* data_ptr() const {
    const bool fits = with_type(
        dtype(), [](auto x) { return std::is_same_v<decltype(x), std::remove_const_t<T>>; });
    TORCH_CHECK(fits || std::is_void_v<T>, "data_ptr was asked for another type than ", dtype());
    return static_cast<T*>(data_);
  }
  template <class T = void>
  [[nodiscard]] const T* const_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T = void>
  [[nodiscard]] T* mutable_data_ptr() const {
    return data_ptr<T>();
  }

  template <class T>
  [[nodiscard]] T* data() const {
    return data_ptr<T>();
  }

  [[nodiscard]] Tensor permute(const IntArrayRef& axes) const {
    TORCH_CHECK(axes.size() == sizes_.size(), "permute needs ", dim(), " axes");
    Tensor view = *this;
    for (std::size_t n = 0; n < axes.size(); ++n) {
      view.sizes_[n] = size(axes[n]);
      view.strides_[n] = stride(axes[n]);
    }
    return view;
  }

  [[nodiscard]] Tensor transpose(std::int64_t a, std::int64_t b) const {
    Tensor view = *this;
    std::swap(view.sizes_[wrap(a)], view.sizes_[wrap(b)]);
    std::swap(view.strides_[wrap(a)], view.strides_[wrap(b)]);
    return view;
  }

  [[nodiscard]] Tensor view(IntArrayRef sizes) const {
    TORCH_CHECK(is_contiguous(), "attncheck's stand-in has view() only for contiguous tensors");
    const std::int64_t known = std::abs(product(sizes));
    for (std::int64_t& size : sizes) size = size == -1 && known > 0 ? numel() / known : size;
    TORCH_CHECK(product(sizes) == numel(), "the shape ", sizes_, " cannot be viewed as ", sizes);
    Tensor view = *this;
    view.strides_ = packed_strides(sizes);
    view.sizes_ = std::move(sizes);
    return view;
  }

  [[nodiscard]] Tensor reshape(const IntArrayRef& sizes) const { return contiguous().view(sizes); }
  [[nodiscard]] Tensor clone() const { return Tensor(sizes_, options_).copy_(*this); }
  [[nodiscard]] Tensor contiguous() const { return is_contiguous() ? *this : clone(); }
  [[nodiscard]] Tensor cuda() const { return to(kCUDA); }
  [[nodiscard]] Tensor cpu() const { return to(kCPU); }

  [[nodiscard]] Tensor to(const TensorOptions& changes) const {
    const TensorOptions options = options_.merge_in(changes);
    if (options.dtype() == dtype() && options.device() == device()) return *this;
    return Tensor(sizes_, options).copy_(*this);
  }

  // A tensor is a handle, so these change a const one too. NOLINTBEGIN(modernize-use-nodiscard)
  Tensor copy_(const Tensor& from) const {
    TORCH_CHECK(from.sizes_ == sizes_, "cannot copy the shape ", from.sizes_, " into ", sizes_);
    std::vector<double> values;
    from.for_each_element(false, [&](const auto& x) { values.push_back(widen(x)); });
    auto next = values.begin();
    for_each_element(true, [&](auto& x) { x = static_cast<std::decay_t<decltype(x)>>(*next++); });
    return *this;
  }

  Tensor fill_(double value) const {
    for_each_element(true, [&](auto& x) { x = static_cast<std::decay_t<decltype(x)>>(value); });
    return *this;
  }

  Tensor zero_() const { return fill_(0); }
  // NOLINTEND(modernize-use-nodiscard)

 private:
  template <class T>
  static double widen(const T& x) {
    return static_cast<std::conditional_t<std::is_arithmetic_v<T>, double, float>>(x);
  }

  static std::int64_t product(const IntArrayRef& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>{});
  }

  static IntArrayRef packed_strides(const IntArrayRef& sizes) {
    IntArrayRef strides = sizes;
    std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), std::int64_t{1},
                        std::multiplies<>{});
    return strides;
  }

  [[nodiscard]] std::size_t wrap(std::int64_t axis) const {
    const bool exists = -dim() <= axis && axis < dim();
    TORCH_CHECK(exists, "a tensor of ", dim(), " axes has no axis ", axis);
    return static_cast<std::size_t>(axis < 0 ? axis + dim() : axis);
  }

  /// A run of adjacent elements at a time, since strides may be huge.
  template <class Visit>
  void for_each_element(bool writes, const Visit& visit) const {
    if (numel() == 0) return;
    std::int64_t run = dim() > 0 && strides_.back() == 1 ? sizes_.back() : 1;
    if (is_contiguous()) run = numel();
    check(cudaDeviceSynchronize());
    with_type(dtype(), [&](auto zero) {
      std::vector<decltype(zero)> host(run);
      for (std::int64_t first = 0; first < numel(); first += run) {
        auto* at = static_cast<decltype(zero)*>(data_) + offset_of(first);
        if (!writes) check(cudaMemcpy(host.data(), at, run * sizeof zero, cudaMemcpyDefault));
        for (auto& x : host) visit(x);
        if (writes) check(cudaMemcpy(at, host.data(), run * sizeof zero, cudaMemcpyDefault));
      }
    });
    check(cudaDeviceSynchronize());
  }

  [[nodiscard]] std::int64_t offset_of(std::int64_t index) const {
    std::int64_t offset = 0;
    for (std::size_t n = sizes_.size(); n-- > 0; index /= sizes_[n]) {
      offset += index % sizes_[n] * strides_[n];
    }
    return offset;
  }

  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
  IntArrayRef sizes_;
  IntArrayRef strides_;
  TensorOptions options_;
};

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

}  // namespace at
// NOLINTEND(readability-identifier-naming)
