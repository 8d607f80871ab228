// K and V as they were saved, from which the oracle's K and V are gathered: all at once, or one
// head of one sequence at a time.
#pragma once

#include "cases/files/input_rows.hpp"
#include "cases/files/key_places.hpp"

namespace attncheck {

/// In each function `operand` is K or V, and `problem` is the whole one. No descale is applied.
class SavedCache {
 public:
  /// `problem` has its queries, and gets all that concerns its keys. Throws InputError.
  SavedCache(const OperandArrays& saved, Problem& problem, std::vector<std::string>& notes);

  /// Throws InputError unless the tensors' shapes agree, and each key that is used has a place.
  void check_places(const Problem& problem, const RowFlags& used) const;

  /// Rows that no sequence has are 0. Throws InputError for a used value that is not finite.
  [[nodiscard]] Tensor read(const Problem& problem, Operand operand, const RowFlags& used,
                            std::vector<std::string>& notes) const;

  /// Throws and notes what read() would, but keeps nothing.
  void screen(const Problem& problem, Operand operand, const RowFlags& used,
              std::vector<std::string>& notes) const;

  /// Fills the first rows of `to`, which has one head, with those of one sequence.
  void read_head(const Problem& problem, Operand operand, Index sequence, Index head,
                 Tensor& to) const;

  /// The memory that the saved K and V take.
  [[nodiscard]] Index bytes() const;

 private:
  class Rows;

  [[nodiscard]] Shape cache_shape(const Problem& problem, Operand operand) const;
  [[nodiscard]] Shape new_shape(const Problem& problem, Operand operand) const;
  void read_all(const Problem& problem, Operand operand, const RowFlags& used,
                std::vector<std::string>& notes, Tensor* to) const;

  OperandArrays saved_;
  FileLayout layout_;
  Shape shape_;  // of K
  KeyPlaces places_;
};

}  // namespace attncheck
