// Makes the saved values of Q, K, V or dO into ones that the kernel could have been given.
#pragma once

#include "cases/files/operand_arrays.hpp"
#include "oracle/visibility.hpp"

namespace attncheck {

/// Reads the rows of one saved tensor, and counts what it changes.
class InputRows {
 public:
  /// The array must have a tensor of this shape, in this layout.
  InputRows(Operand operand, Array array, const Shape& shape, Layout layout, DType type);

  /// Rounds the row to the type. A value that is not finite there becomes 0, unless the row takes
  /// part in the problem: then this throws InputError.
  void read(const Position& row, bool takes_part, std::span<double> to);

  /// Adds a note for each kind of change so far.
  void add_notes(std::vector<std::string>& notes) const;

 private:
  Operand operand_;
  Array array_;
  Strides strides_;
  DType type_;
  Index rounded_ = 0;
  Index cleared_ = 0;
};

/// Reads an input that lies in the file row for row as the oracle holds it.
Tensor read_input(const OperandArrays& saved, const Problem& problem, Operand operand,
                  const RowFlags& used, std::vector<std::string>& notes);

}  // namespace attncheck
