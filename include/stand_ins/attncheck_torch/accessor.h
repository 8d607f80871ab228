// Part of the stand-in for PyTorch's C++ headers: indexing a tensor's memory as x[i][j].
#pragma once

#include "types.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace at {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

/// It points to sizes and strides that something else holds.
template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = std::int64_t>
class TensorAccessor {
 public:
  __host__ __device__ TensorAccessor(T* data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  [[nodiscard]] __host__ __device__ T* data() const { return data_; }
  [[nodiscard]] __host__ __device__ Index size(Index axis) const { return sizes_[axis]; }
  [[nodiscard]] __host__ __device__ Index stride(Index axis) const { return strides_[axis]; }

  __host__ __device__ decltype(auto) operator[](Index i) const {
    if constexpr (N == 1) {
      return data_[i * strides_[0]];
    } else {
      return TensorAccessor<T, N - 1, Traits, Index>(data_ + i * strides_[0], sizes_ + 1,
                                                     strides_ + 1);
    }
  }

 private:
  T* data_;
  const Index* sizes_;
  const Index* strides_;
};

/// It holds its own sizes and strides, so it can be a kernel's argument.
template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = std::int64_t>
class GenericPackedTensorAccessor {
 public:
  GenericPackedTensorAccessor(T* data, const std::int64_t* sizes, const std::int64_t* strides)
      : data_(data) {
    for (std::size_t n = 0; n < N; ++n) {
      sizes_[n] = static_cast<Index>(sizes[n]);
      strides_[n] = static_cast<Index>(strides[n]);
    }
  }

  [[nodiscard]] __host__ __device__ T* data() const { return data_; }
  [[nodiscard]] __host__ __device__ Index size(Index axis) const { return sizes_[axis]; }
  [[nodiscard]] __host__ __device__ Index stride(Index axis) const { return strides_[axis]; }

  __host__ __device__ decltype(auto) operator[](Index i) const {
    return TensorAccessor<T, N, Traits, Index>(data_, &sizes_[0], &strides_[0])[i];
  }

 private:
  T* data_;
  // NOLINTBEGIN(modernize-avoid-c-arrays): device code cannot call std::array's members
  Index sizes_[N]{};
  Index strides_[N]{};
  // NOLINTEND(modernize-avoid-c-arrays)
};

template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, std::int32_t>;
template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, std::int64_t>;
template <class T, std::size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = std::int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;

}  // namespace at
// NOLINTEND(readability-identifier-naming)
