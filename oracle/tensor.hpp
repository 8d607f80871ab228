// Tensors as the oracle holds them: (batch, head, row, column), packed. Files and kernels have
// their own layouts, and convert at their edge.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "support/integers.hpp"

namespace attncheck {

struct Position {
  Index batch = 0;
  Index head = 0;
  Index row = 0;
  Index column = 0;

  bool operator==(const Position&) const = default;
};

struct Shape {
  Index batch = 0;
  Index heads = 0;
  Index rows = 0;
  Index columns = 0;

  [[nodiscard]] Index size() const { return batch * heads * rows * columns; }

  /// The element that is found at a position, if each axis of length 1 is repeated.
  [[nodiscard]] Position source_of(const Position& at) const {
    const auto pick = [](Index i, Index length) { return length == 1 ? 0 : i; };
    return {pick(at.batch, batch), pick(at.head, heads), pick(at.row, rows),
            pick(at.column, columns)};
  }

  bool operator==(const Shape&) const = default;
};

/// Calls visit(Position) for every element, in packed order.
template <class Visit>
void for_each_position(const Shape& shape, const Visit& visit) {
  if (shape.size() == 0) return;
  for (Index b = 0; b < shape.batch; ++b) {
    for (Index h = 0; h < shape.heads; ++h) {
      for (Index i = 0; i < shape.rows; ++i) {
        for (Index d = 0; d < shape.columns; ++d) visit(Position{b, h, i, d});
      }
    }
  }
}

/// Calls visit(batch, head, row) for every row, in packed order.
template <class Visit>
void for_each_row(const Shape& shape, const Visit& visit) {
  for_each_position({shape.batch, shape.heads, shape.rows, 1},
                    [&](const Position& at) { visit(at.batch, at.head, at.row); });
}

template <class Real>
class BasicTensor {
 public:
  BasicTensor() = default;
  explicit BasicTensor(const Shape& shape, const Real& fill = Real(0))
      : shape_(shape), values_(shape.size(), fill) {}

  /// Converts each element.
  template <class Other>
  explicit BasicTensor(const BasicTensor<Other>& other) : shape_(other.shape()) {
    values_.reserve(shape_.size());
    for (const Other& value : other.values()) values_.push_back(static_cast<Real>(value));
  }

  /// False for a tensor that was default-constructed, which stands for an absent operand.
  explicit operator bool() const { return shape_ != Shape{}; }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// Gives the same elements, in the same order, another shape of the same size.
  void reshape(const Shape& shape) { shape_ = shape; }

  [[nodiscard]] std::span<Real> values() { return values_; }
  [[nodiscard]] std::span<const Real> values() const { return values_; }

  [[nodiscard]] std::span<Real> row(Index b, Index h, Index i) {
    return values().subspan(offset(b, h, i), shape_.columns);
  }
  [[nodiscard]] std::span<const Real> row(Index b, Index h, Index i) const {
    return values().subspan(offset(b, h, i), shape_.columns);
  }

  Real& operator[](const Position& at) {
    return values_[offset(at.batch, at.head, at.row) + at.column];
  }
  const Real& operator[](const Position& at) const {
    return values_[offset(at.batch, at.head, at.row) + at.column];
  }

  /// An element, as if each axis of length 1 were repeated.
  [[nodiscard]] const Real& broadcast(const Position& at) const {
    return (*this)[shape_.source_of(at)];
  }
  [[nodiscard]] Real& broadcast(const Position& at) { return (*this)[shape_.source_of(at)]; }

  /// Where a row starts in values().
  [[nodiscard]] Index offset(Index b, Index h, Index i) const {
    return ((b * shape_.heads + h) * shape_.rows + i) * shape_.columns;
  }

  bool operator==(const BasicTensor&) const = default;

 private:
  Shape shape_;
  std::vector<Real> values_;
};

using Tensor = BasicTensor<double>;

/// The order of axes in memory or in a file.
enum class Layout : std::uint8_t { bshd, bhsd };

inline constexpr std::array kLayouts{Layout::bshd, Layout::bhsd};

inline std::string_view name_of(Layout layout) {
  return layout == Layout::bshd ? "bshd" : "bhsd";
}

/// Distances in elements. Columns are adjacent.
struct Strides {
  Index batch = 0;
  Index head = 0;
  Index row = 0;

  [[nodiscard]] Index offset(const Position& at) const {
    return at.batch * batch + at.head * head + at.row * row + at.column;
  }
};

inline Strides packed_strides(const Shape& shape, Layout layout) {
  const Index batch = shape.heads * shape.rows * shape.columns;
  if (layout == Layout::bshd) return {batch, shape.columns, shape.heads * shape.columns};
  return {batch, shape.rows * shape.columns, shape.columns};
}

}  // namespace attncheck
