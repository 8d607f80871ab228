// Measures how much of a kernel's wrong output is left over once a model's prediction is taken
// away.
#pragma once

#include "gate/judge/truth.hpp"

namespace attncheck {

/// Distances are root mean squares, in standard deviations of rounding.
class Residual {
 public:
  /// Takes in one row, which must have deviations.
  void add(const Truth& truth, const Position& row, const Tensor& seen, const Tensor& predicted);

  /// The distance from the kernel's output to the model's prediction. Infinite if one element is
  /// far apart.
  [[nodiscard]] double distance() const;

  /// The distance from the kernel's output to the truth.
  [[nodiscard]] double error() const;

 private:
  double count_ = 0;
  double to_predicted_ = 0;
  double to_truth_ = 0;
};

}  // namespace attncheck
