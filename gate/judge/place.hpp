// Says where the wrong elements of a tensor lie.
#pragma once

#include <string>
#include <vector>

#include "oracle/problem.hpp"

namespace attncheck {

class Footprint {
 public:
  /// Elements must come a row at a time.
  void add(const Position& at);

  /// What they have in common: a head, a tile, some channels. Empty if nothing.
  [[nodiscard]] std::vector<std::string> describe(const Problem& problem, Output output) const;

  /// For O and dQ: the key along whose V or K the errors of most wrong rows point, if there is one.
  [[nodiscard]] std::optional<std::string> blamed_key(const Problem& problem, const Inputs& inputs,
                                                      Output output, const Tensor& truth,
                                                      const Tensor& got) const;

 private:
  std::vector<Position> rows_;
  std::vector<bool> columns_;
  Index count_ = 0;
};

}  // namespace attncheck
