// A file's arrays, looked up by operand. What throws here throws InputError, naming the tensor.
#pragma once

#include "cases/files/arrays.hpp"
#include "cases/files/file_layout.hpp"

namespace attncheck {

/// What to tell a user whose four axes may be in PyTorch's order.
std::string layout_advice();

/// The values of an array that holds them with these strides.
Tensor gather(const Array& array, const Shape& shape, const Strides& strides);

struct OperandArrays {
  Arrays arrays;                     // under their usual names
  std::vector<std::string> ignored;  // the file's other tensors
  FileLayout layout;                 // of the tensors that have a row for each query
  bool is_layout_assumed = false;

  /// Null if the file lacks the operand.
  [[nodiscard]] const Array* find(Operand operand) const;
  [[nodiscard]] Array* find(Operand operand);
  [[nodiscard]] bool has(Operand operand) const { return find(operand) != nullptr; }

  [[nodiscard]] const Array& need(Operand operand) const;

  /// An array that must be of a floating-point type, and in the second form have these axes.
  [[nodiscard]] const Array& floats(Operand operand) const;
  [[nodiscard]] const Array& floats(Operand operand, const std::vector<Index>& axes) const;

  /// The shape of an operand that has channels, if it lies in the file in this way.
  [[nodiscard]] Shape shape(Operand operand, const FileLayout& lying) const;

  /// Reads an operand that has channels.
  [[nodiscard]] Tensor rows(Operand operand, const Shape& shape) const;

  /// Reads an operand that has a number for each query. It may be (B, H, S) or (B, S, H), with or
  /// without axes of 1.
  [[nodiscard]] Tensor per_query(Operand operand, const Shape& shape) const;

  /// The elements of an array of int32 or int64.
  [[nodiscard]] std::vector<Index> integers(Operand operand) const;

  [[nodiscard]] std::vector<Index> offsets(Operand operand) const;

  /// An integer for each sequence, or none if the file lacks the operand. A scalar is repeated.
  [[nodiscard]] std::vector<Index> per_sequence(Operand operand, Index sequences) const;

  /// The end of a message about a shape that the other layout may explain.
  [[nodiscard]] std::string layout_hint() const;
};

}  // namespace attncheck
