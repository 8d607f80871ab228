// Says where the wrong elements of a tensor lie.
#pragma once

#include <string>
#include <vector>

#include "oracle/problem.hpp"

namespace attncheck {

class WrongElements {
 public:
  /// Elements must come a row at a time.
  void add(const Position& at);

  /// What they have in common: a head, a tile, some channels. Empty if nothing.
  [[nodiscard]] std::vector<std::string> describe(const Problem& problem, Operand output) const;

  /// The rows that have a wrong element.
  [[nodiscard]] const std::vector<Position>& rows() const { return rows_; }

 private:
  std::vector<Position> rows_;
  std::vector<bool> columns_;
  Index count_ = 0;
};

}  // namespace attncheck
