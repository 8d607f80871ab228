// A tensor as it lies in a subject's memory, with guard zones around it and in its gaps.
#pragma once

#include <vector>

#include "cases/case.hpp"
#include "gate/subjects/cuda/protocol.hpp"

namespace attncheck {

/// The strides that a placement gives one tensor.
Strides strides_for(const Placement& placement, Operand operand, const Shape& shape, DType type);

class PlacedTensor {
 public:
  /// `guard` is how many elements before and after each row belong to the allocation.
  PlacedTensor(const Shape& shape, DType type, const Strides& strides, Index guard);

  [[nodiscard]] const Strides& strides() const { return strides_; }

  /// A buffer that holds `padding` throughout.
  [[nodiscard]] protocol::Buffer filled(double padding) const;

  /// A buffer that holds a NaN which no arithmetic produces.
  [[nodiscard]] protocol::Buffer unwritten() const;

  /// Writes the tensor's elements, and leaves the rest of the buffer.
  void write(const Tensor& values, protocol::Buffer& buffer) const;
  [[nodiscard]] Tensor read(const protocol::Buffer& buffer) const;

  /// The elements that still hold the NaN of unwritten().
  [[nodiscard]] std::vector<Position> find_unwritten(const protocol::Buffer& buffer) const;

  /// The offsets from the tensor's start, in elements, at which two buffers differ. If `outside`,
  /// the tensor's own elements are left out.
  [[nodiscard]] std::vector<Index> find_changes(const protocol::Buffer& before,
                                                protocol::Buffer after, bool outside) const;

 private:
  /// Where a row starts.
  template <class Buffer>
  auto* locate(Buffer& buffer, Index b, Index h, Index i) const;

  Shape shape_;
  DType type_;
  Index width_;  // bytes of an element
  Strides strides_;
  Index guard_;
  std::vector<Range> extents_;  // of the segments, in elements from the allocation's start
};

}  // namespace attncheck
