// Whether a model's wrong output is the kernel's wrong output.
#pragma once

#include "gate/judge/truth.hpp"

namespace attncheck {

/// Distances are root mean squares, in standard deviations of rounding.
class Residual {
 public:
  /// Takes in one row, which must have deviations.
  void add(const Truth& truth, const Position& row, const Tensor& seen, const Tensor& predicted);

  /// From what was seen to what was predicted. Infinite if one element is far apart.
  [[nodiscard]] double distance() const;

  /// From what was seen to the truth.
  [[nodiscard]] double error() const;

 private:
  double count_ = 0;
  double to_predicted_ = 0;
  double to_truth_ = 0;
};

}  // namespace attncheck
