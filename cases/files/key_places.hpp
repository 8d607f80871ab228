// Where each sequence's keys lie in a saved cache: in which slot or pages, after how much padding,
// and how many there are. The meanings are flash-attention's.
#pragma once

#include "cases/files/operand_arrays.hpp"
#include "oracle/visibility.hpp"

namespace attncheck {

/// Whether K and V are a cache that the keys must be gathered from. Otherwise they lie row for row
/// as the oracle holds them.
bool is_gathered(const OperandArrays& saved);

class KeyPlaces {
 public:
  /// `problem` has its queries, and gets its keys: how many, their offsets or lengths, and the kind
  /// of cache. `cache` is the shape of K as it was saved. Throws InputError.
  KeyPlaces(const OperandArrays& saved, const Shape& cache, Problem& problem,
            std::vector<std::string>& notes);

  /// How many rows are appended to each sequence.
  [[nodiscard]] Index new_rows() const { return new_rows_; }

  /// The batch entry and the row of the cache that have a sequence's key. There are none if the
  /// table's entry is no page. `key` is the key's row in the oracle's K, less `first`, which is
  /// that of the sequence's first key.
  [[nodiscard]] std::optional<Position> locate(Index sequence, Index first, Index key) const;

  /// Throws InputError if a key that some query sees has no page.
  void check_table(const Problem& problem, const RowFlags& used) const;

 private:
  void read_table(const OperandArrays& saved);
  void read_slots(const OperandArrays& saved, Index sequences);
  [[nodiscard]] std::vector<Index> read_ends(const OperandArrays& saved, Index sequences,
                                             std::vector<std::string>& notes) const;
  std::vector<Index> read_lengths(const OperandArrays& saved, Index sequences,
                                  std::vector<std::string>& notes);
  void set_keys(const OperandArrays& saved, std::vector<Index> lengths, Problem& problem) const;

  /// The rows that a sequence has room for.
  [[nodiscard]] Index capacity() const { return cache_.rows * (is_paged_ ? table_columns_ : 1); }
  [[nodiscard]] Index column_of(Index sequence, Index key) const {
    return (padding_[sequence] + key) / cache_.rows;
  }

  Shape cache_;
  bool is_gathered_;
  bool is_packed_;
  bool is_paged_;
  std::vector<Index> table_;
  Index table_columns_ = 0;
  std::vector<Index> slots_;  // rows of the table if there is one, and else batch entries
  std::vector<Index> padding_;
  Index new_rows_ = 0;
};

}  // namespace attncheck
