// Part of the stand-in for PyTorch's C++ headers: a tensor's memory, shape and views. Whatever
// moves elements goes through the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>

#include "accessor.h"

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

inline std::int64_t product(const IntArrayRef& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>{});
}

inline IntArrayRef packed_strides(const IntArrayRef& sizes) {
  IntArrayRef strides = sizes;
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies<>{});
  return strides;
}

/// NaN wins, as in PyTorch.
inline double larger(double x, double y) {
  return x > y || std::isnan(x) ? x : y;
}

// The arithmetic of arithmetic.h: a name, its value, and whether that is always a float.
#define ATTNCHECK_EACH_BINARY(F)     \
  F(add, x + y, false)               \
  F(sub, x - y, false)               \
  F(mul, x* y, false)                \
  F(div, x / y, true)                \
  F(pow, std::pow(x, y), false)      \
  F(maximum, larger(x, y), false)    \
  F(minimum, -larger(-x, -y), false) \
  F(clamp_min, larger(x, y), false) F(clamp_max, -larger(-x, -y), false)
#define ATTNCHECK_EACH_UNARY(F)      \
  F(neg, -x, false)                  \
  F(abs, std::abs(x), false)         \
  F(round, std::nearbyint(x), false) \
  F(exp, std::exp(x), true)          \
  F(exp2, std::exp2(x), true)        \
  F(log, std::log(x), true)          \
  F(log2, std::log2(x), true)        \
  F(sqrt, std::sqrt(x), true)        \
  F(rsqrt, 1 / std::sqrt(x), true) F(reciprocal, 1 / x, true) F(tanh, std::tanh(x), true)

struct Operand;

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
  [[nodiscard]] bool is_cpu() const { return device().is_cpu(); }
  [[nodiscard]] bool is_floating_point() const { return isFloatingType(dtype()); }
  [[nodiscard]] static bool requires_grad() { return false; }
  [[nodiscard]] std::int64_t ndimension() const { return dim(); }
  [[nodiscard]] std::int64_t itemsize() const { return element_size(); }
  [[nodiscard]] std::size_t nbytes() const { return numel() * element_size(); }

  /// An axis, counted from the first.
  [[nodiscard]] std::size_t wrap(std::int64_t axis, std::int64_t more = 0) const {
    const std::int64_t axes = dim() + more;
    const bool exists = -axes <= axis && axis < axes;
    TORCH_CHECK(exists, "a tensor of ", dim(), " axes has no axis ", axis);
    return static_cast<std::size_t>(axis < 0 ? axis + axes : axis);
  }

  [[nodiscard]] bool is_contiguous(MemoryFormat /*format*/ = {}) const {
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

  template <class T, std::size_t N>
  [[nodiscard]] TensorAccessor<T, N> accessor() const& {
    return {checked_data<T, N>(), sizes_.data(), strides_.data()};
  }
  template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits,
            class Index = std::int64_t>
  [[nodiscard]] GenericPackedTensorAccessor<T, N, Traits, Index> packed_accessor() const {
    return {checked_data<T, N>(), sizes_.data(), strides_.data()};
  }
  template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits>
  [[nodiscard]] PackedTensorAccessor32<T, N, Traits> packed_accessor32() const {
    return packed_accessor<T, N, Traits, std::int32_t>();
  }
  template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits>
  [[nodiscard]] PackedTensorAccessor64<T, N, Traits> packed_accessor64() const {
    return packed_accessor<T, N, Traits>();
  }

  template <class T>
  [[nodiscard]] T item() const {
    TORCH_CHECK(numel() == 1, "a tensor of ", numel(), " elements is not one number");
    return static_cast<T>(values().front());
  }

  [[nodiscard]] Tensor slice(std::int64_t axis = 0, std::optional<std::int64_t> start = {},
                             std::optional<std::int64_t> end = {}, std::int64_t step = 1) const {
    TORCH_CHECK(step > 0, "the step of a slice must be positive");
    const std::int64_t length = size(axis);
    const auto place = [&](std::int64_t at) {
      return std::clamp<std::int64_t>(at < 0 ? at + length : at, 0, length);
    };
    const std::int64_t first = place(start.value_or(0));
    Tensor view = *this;
    view.data_ = static_cast<char*>(data_) + first * stride(axis) * element_size();
    view.sizes_[wrap(axis)] =
        (std::max(place(end.value_or(length)), first) - first + step - 1) / step;
    view.strides_[wrap(axis)] *= step;
    return view;
  }

  [[nodiscard]] Tensor narrow(std::int64_t axis, std::int64_t start, std::int64_t length) const {
    const std::int64_t first = start < 0 ? start + size(axis) : start;
    const bool fits = first >= 0 && length >= 0 && first + length <= size(axis);
    TORCH_CHECK(fits, "an axis of ", size(axis), " has no ", length, " elements from ", start);
    return slice(axis, first, first + length);
  }

  [[nodiscard]] Tensor squeeze(std::int64_t axis) const {
    Tensor view = *this;
    if (size(axis) != 1) return view;
    view.sizes_.erase(view.sizes_.begin() + std::int64_t(wrap(axis)));
    view.strides_.erase(view.strides_.begin() + std::int64_t(wrap(axis)));
    return view;
  }

  [[nodiscard]] Tensor unsqueeze(std::int64_t axis) const {
    const auto at = std::int64_t(wrap(axis, 1));
    Tensor view = *this;
    view.strides_.insert(view.strides_.begin() + at, at < dim() ? size(at) * stride(at) : 1);
    view.sizes_.insert(view.sizes_.begin() + at, 1);
    return view;
  }

  [[nodiscard]] Tensor expand(const IntArrayRef& sizes) const {
    Tensor view = *this;
    while (view.sizes_.size() < sizes.size()) view = view.unsqueeze(0);
    for (std::size_t n = 0; n < view.sizes_.size(); ++n) {
      const bool repeats = n < sizes.size() && sizes[n] != -1 && sizes[n] != view.sizes_[n];
      const bool fits = n < sizes.size() && (!repeats || view.sizes_[n] == 1);
      TORCH_CHECK(fits, "the shape ", sizes_, " cannot be expanded to ", sizes);
      if (!repeats) continue;
      view.sizes_[n] = sizes[n];
      view.strides_[n] = 0;
    }
    return view;
  }

  [[nodiscard]] Tensor select(std::int64_t axis, std::int64_t index) const {
    return narrow(axis, index, 1).squeeze(axis);
  }
  Tensor operator[](std::int64_t index) const { return select(0, index); }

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
  [[nodiscard]] Tensor view_as(const Tensor& other) const { return view(other.sizes_); }
  [[nodiscard]] Tensor flatten() const { return reshape({-1}); }
  [[nodiscard]] Tensor detach() const { return *this; }
  [[nodiscard]] Tensor toType(ScalarType type) const { return to(type); }
  [[nodiscard]] Tensor type_as(const Tensor& other) const { return to(other.options_); }
  [[nodiscard]] Tensor new_empty(const IntArrayRef& sizes,
                                 const TensorOptions& changes = {}) const {
    return {sizes, options_.merge_in(changes)};
  }
  [[nodiscard]] Tensor new_zeros(const IntArrayRef& sizes,
                                 const TensorOptions& changes = {}) const {
    return new_empty(sizes, changes).zero_();
  }
  [[nodiscard]] Tensor clone() const { return Tensor(sizes_, options_).copy_(*this); }
  [[nodiscard]] Tensor contiguous(MemoryFormat /*format*/ = {}) const {
    return is_contiguous() ? *this : clone();
  }
  [[nodiscard]] Tensor cuda() const { return to(kCUDA); }
  [[nodiscard]] Tensor cpu() const { return to(kCPU); }

  [[nodiscard]] Tensor to(const TensorOptions& changes) const {
    const TensorOptions options = options_.merge_in(changes);
    if (options.dtype() == dtype() && options.device() == device()) return *this;
    return Tensor(sizes_, options).copy_(*this);
  }

  [[nodiscard]] Tensor sum(const IntArrayRef& axes = {}, bool keep = false) const;
  [[nodiscard]] Tensor mean(const IntArrayRef& axes = {}, bool keep = false) const;
  [[nodiscard]] Tensor amax(const IntArrayRef& axes = {}, bool keep = false) const;
  [[nodiscard]] Tensor max() const { return amax(); }

  /// The elements, in the order of their indices. PyTorch has neither this nor set_values().
  [[nodiscard]] std::vector<double> values() const {
    const std::vector<char> bytes = download();
    std::vector<double> numbers(numel());
    with_type(dtype(), [&](auto x) {
      for (std::size_t n = 0; n < numbers.size(); ++n) {
        std::memcpy(static_cast<void*>(&x), &bytes[n * sizeof x], sizeof x);
        numbers[n] =
            static_cast<std::conditional_t<std::is_arithmetic_v<decltype(x)>, double, float>>(x);
      }
    });
    return numbers;
  }

  // A tensor is a handle, so these change a const one too. NOLINTBEGIN(modernize-use-nodiscard)
  Tensor set_values(const std::vector<double>& numbers) const {
    std::vector<char> bytes(nbytes());
    with_type(dtype(), [&](auto x) {
      for (std::size_t n = 0; n < numbers.size(); ++n) {
        x = static_cast<decltype(x)>(numbers[n]);
        std::memcpy(&bytes[n * sizeof x], &x, sizeof x);
      }
    });
    transfer(bytes, true);
    return *this;
  }

  Tensor copy_(const Tensor& from, bool /*non_blocking*/ = false) const {
    if (from.dtype() != dtype()) return set_values(from.expand(sizes_).values());
    std::vector<char> bytes = from.expand(sizes_).download();
    transfer(bytes, true);
    return *this;
  }

  Tensor fill_(double value) const { return set_values(std::vector<double>(numel(), value)); }
  Tensor zero_() const { return fill_(0); }

#define ATTNCHECK_BINARY(name, ...)        \
  Tensor name(const Operand& other) const; \
  Tensor name##_(const Operand& other) const;
#define ATTNCHECK_UNARY(name, ...) \
  Tensor name() const;             \
  Tensor name##_() const;
  ATTNCHECK_EACH_BINARY(ATTNCHECK_BINARY)
  ATTNCHECK_EACH_UNARY(ATTNCHECK_UNARY)
#undef ATTNCHECK_BINARY
#undef ATTNCHECK_UNARY
  // NOLINTEND(modernize-use-nodiscard)

 private:
  template <class T, std::size_t N>
  [[nodiscard]] T* checked_data() const {
    TORCH_CHECK(sizes_.size() == N, "an accessor of ", N, " axes was asked of a tensor of ", dim());
    return data_ptr<T>();
  }

  [[nodiscard]] std::vector<char> download() const {
    std::vector<char> bytes(nbytes());
    transfer(bytes, false);
    return bytes;
  }

  /// A run of adjacent elements at a time, since strides may be huge.
  void transfer(std::vector<char>& host, bool to_tensor) const {
    std::int64_t run = dim() > 0 && strides_.back() == 1 ? sizes_.back() : 1;
    if (is_contiguous()) run = numel();
    const std::int64_t width = element_size();
    check(cudaDeviceSynchronize());
    for (std::int64_t first = 0; first < numel(); first += run) {
      char* own = static_cast<char*>(data_) + offset_of(first) * width;
      char* other = &host[first * width];
      check(cudaMemcpy(to_tensor ? own : other, to_tensor ? other : own, run * width,
                       cudaMemcpyDefault));
    }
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

/// A tensor, or a number that stands for one with no axes.
struct Operand : Tensor {
  Operand(const Tensor& tensor) : Tensor(tensor) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Operand(T number) : Tensor(IntArrayRef(), std::is_integral_v<T> ? kLong : kDouble) {
    fill_(static_cast<double>(number));
  }
};

inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << "[ " << tensor.dtype() << " tensor of " << tensor.sizes() << " ]";
}

}  // namespace at
// NOLINTEND(readability-identifier-naming)
