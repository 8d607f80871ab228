// What one rounding, or one float32 sum, can cost under the `strict` profile.
// docs/bounds.md derives the bounds that are built from these.
#pragma once

#include <algorithm>
#include <cmath>

#include "oracle/format.hpp"
#include "oracle/tensor.hpp"

namespace attncheck {

/// The relative error of one float32 operation that truncates, as tensor cores do.
inline constexpr double kW = 0x1p-23;

/// The error of a float32 sum of k terms in any order, relative to the sum of their magnitudes.
/// A tensor core cuts each term and then each block of at least four, hence 1.25. The 8 covers the
/// scaling, division and merging that follow a sum.
inline double sum_error(Index terms) {
  return (1.25 * static_cast<double>(terms) + 8) * kW;
}

struct Rounding {
  DType type;
  double u;           // the relative error of rounding to nearest
  double eta;         // the absolute error of underflow
  double exp_error;   // an allowance for the relative error of exp()
  double tanh_error;  // and of tanh()

  explicit Rounding(DType dtype)
      : type(dtype),
        u(ulp(dtype, 1) / 2),
        // fp16 keeps its subnormals. The others share float32's, which fast-math flushes.
        eta(dtype == DType::fp16 ? 0x1p-25 : 0x1p-126),
        // 16-bit kernels may use a cubic polynomial; float32 ones get 32 ulps.
        exp_error(dtype == DType::fp32 ? 0x1p-18 : 0x1p-13),
        // 16-bit kernels may use tanh.approx, whose error is 2^-11.
        tanh_error(exp_error + (dtype == DType::fp32 ? 0 : 0x1p-11)) {}

  /// The bound after a value that is already within `error` of `truth` is rounded to the type.
  [[nodiscard]] double after_rounding(double truth, double error) const {
    const double largest = std::abs(truth) + error;
    return largest == 0 ? 0 : error + std::max(ulp(type, largest) / 2, eta);
  }
};

}  // namespace attncheck
